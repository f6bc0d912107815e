// The attributes that all management classes share.
#pragma once

#include <cstdint>

#include "mad/ids.h"
#include "mad/wire/field.h"
#include "mad/wire/mad.h"

namespace weft::mad {

struct ClassPortInfo : Wire<ClassPortInfo, 72> {
  static constexpr AttributeId kId = UMAD_ATTR_CLASS_PORT_INFO;
};
struct ClassPortInfoFields {
  template <typename T>
  using F = Field<ClassPortInfo, T>;
  F<uint8_t> base_version{"base_version", Byte(0), Bits(8)};
  F<uint8_t> class_version{"class_version", Byte(1), Bits(8)};
  F<Hex<uint16_t>> capability_mask{"capability_mask", Byte(2), Bits(16)};
  F<Hex<uint32_t>> capability_mask2{"capability_mask2", Byte(4), Bits(27)};
  F<uint8_t> resp_time_value{"resp_time_value", Byte(7, 3), Bits(5)};
  F<Gid> redirect_gid{"redirect_gid", Byte(8), Bits(128)};
  F<Lid> redirect_lid{"redirect_lid", Byte(28), Bits(16)};
  F<PKey> redirect_p_key{"redirect_p_key", Byte(30), Bits(16)};
  F<Qpn> redirect_qp{"redirect_qp", Byte(33), Bits(24)};
  F<QKey> redirect_q_key{"redirect_q_key", Byte(36), Bits(32)};
  F<Gid> trap_gid{"trap_gid", Byte(40), Bits(128)};
  F<Lid> trap_lid{"trap_lid", Byte(60), Bits(16)};
  F<PKey> trap_p_key{"trap_p_key", Byte(62), Bits(16)};
  F<Qpn> trap_qp{"trap_qp", Byte(65), Bits(24)};
  F<QKey> trap_q_key{"trap_q_key", Byte(68), Bits(32)};
};
inline constexpr ClassPortInfoFields kClassPortInfo;

// An SMP carries the first 64 bytes; leave the issuer GID zero there.
struct Notice : Wire<Notice, 80> {
  static constexpr AttributeId kId = UMAD_ATTR_NOTICE;
  static constexpr uint8_t kInformational = 4;  // A type.
  static constexpr uint32_t kClassManager = 4;  // A producer type.
};
struct NoticeFields {
  template <typename T>
  using F = Field<Notice, T>;
  F<bool> is_generic{"is_generic", Byte(0), Bits(1)};
  F<uint8_t> type{"type", Byte(0, 1), Bits(7)};
  F<uint32_t> producer_type{"producer_type", Byte(1), Bits(24)};
  F<uint16_t> trap_number{"trap_number", Byte(4), Bits(16)};
  F<Lid> issuer_lid{"issuer_lid", Byte(6), Bits(16)};
  F<bool> notice_toggle{"notice_toggle", Byte(8), Bits(1)};
  F<uint16_t> notice_count{"notice_count", Byte(8, 1), Bits(15)};
  F<ByteSpan> data_details{"data_details", Byte(10), Bytes(54)};
  F<Gid> issuer_gid{"issuer_gid", Byte(64), Bits(128)};
};
inline constexpr NoticeFields kNotice;

// Views of a Notice's data details; which of them holds depends on the trap number.
struct NoticeDetailFields {
  template <typename T>
  using F = Field<Notice, T>;
  // Traps 64 to 67.
  F<Gid> gid{"gid_addr", Byte(16), Bits(128)};
  // Trap 128.
  F<Lid> switch_lid{"lid_addr", Byte(10), Bits(16)};
  // Traps 129 to 131, 144, 145 and 256.
  F<Lid> port_lid{"port_lid_addr", Byte(12), Bits(16)};
  // Traps 129 to 131.
  F<PortNumber> port_number{"port_no", Byte(14), Bits(8)};
  // Trap 144.
  F<bool> other_local_changes{"other_local_changes", Byte(15, 7), Bits(1)};
  F<Hex<uint32_t>> capability_mask{"capability_mask", Byte(16), Bits(32)};
  F<Hex<uint16_t>> change_flags{"change_flags", Byte(20), Bits(16)};
};
inline constexpr NoticeDetailFields kNoticeDetail;

struct InformInfo : Wire<InformInfo, 36> {
  static constexpr AttributeId kId = UMAD_ATTR_INFORM_INFO;
};
struct InformInfoFields {
  template <typename T>
  using F = Field<InformInfo, T>;
  F<Gid> gid{"gid", Byte(0), Bits(128)};
  F<Lid> lid_range_begin{"lid_range_begin", Byte(16), Bits(16)};
  F<Lid> lid_range_end{"lid_range_end", Byte(18), Bits(16)};
  F<uint8_t> is_generic{"is_generic", Byte(22), Bits(8)};
  F<uint8_t> subscribe{"subscribe", Byte(23), Bits(8)};
  F<uint16_t> type{"type", Byte(24), Bits(16)};
  F<uint16_t> trap_number{"trap_number", Byte(26), Bits(16)};
  F<Qpn> qpn{"qpn", Byte(28), Bits(24)};
  F<uint8_t> resp_time_value{"resp_time_value", Byte(31, 3), Bits(5)};
  F<uint32_t> producer_type{"producer_type", Byte(33), Bits(24)};
};
inline constexpr InformInfoFields kInformInfo;

}  // namespace weft::mad
