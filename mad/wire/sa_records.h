// The Subnet Administrator's records. Offsets count from the start of the record.
#pragma once

#include <cstdint>

#include "mad/ids.h"
#include "mad/wire/field.h"
#include "mad/wire/mad.h"

namespace weft::mad {

struct PathRecord : Wire<PathRecord, 64> {
  static constexpr AttributeId kId = UMAD_SA_ATTR_PATH_REC;
};
struct PathRecordFields {
  template <typename T>
  using F = Field<PathRecord, T>;
  F<ServiceId> service_id{"service_id", Byte(0), Bits(64), Component(0) | Component(1)};
  F<Gid> dgid{"dgid", Byte(8), Bits(128), Component(2)};
  F<Gid> sgid{"sgid", Byte(24), Bits(128), Component(3)};
  F<Lid> dlid{"dlid", Byte(40), Bits(16), Component(4)};
  F<Lid> slid{"slid", Byte(42), Bits(16), Component(5)};
  F<bool> raw_traffic{"raw_traffic", Byte(44), Bits(1), Component(6)};
  F<Hex<uint32_t>> flow_label{"flow_label", Byte(44, 4), Bits(20), Component(8)};
  F<uint8_t> hop_limit{"hop_limit", Byte(47), Bits(8), Component(9)};
  F<uint8_t> tclass{"tclass", Byte(48), Bits(8), Component(10)};
  F<bool> reversible{"reversible", Byte(49), Bits(1), Component(11)};
  F<uint8_t> numb_path{"numb_path", Byte(49, 1), Bits(7), Component(12)};
  F<PKey> p_key{"p_key", Byte(50), Bits(16), Component(13)};
  F<uint16_t> qos_class{"qos_class", Byte(52), Bits(12), Component(14)};
  F<uint8_t> sl{"sl", Byte(53, 4), Bits(4), Component(15)};
  F<uint8_t> mtu_selector{"mtu_selector", Byte(54), Bits(2), Component(16)};
  F<uint8_t> mtu{"mtu", Byte(54, 2), Bits(6), Component(17)};
  F<uint8_t> rate_selector{"rate_selector", Byte(55), Bits(2), Component(18)};
  F<uint8_t> rate{"rate", Byte(55, 2), Bits(6), Component(19)};
  F<uint8_t> packet_life_time_selector{"packet_life_time_selector", Byte(56), Bits(2),
                                       Component(20)};
  F<uint8_t> packet_life_time{"packet_life_time", Byte(56, 2), Bits(6), Component(21)};
  F<uint8_t> preference{"preference", Byte(57), Bits(8), Component(22)};
};
inline constexpr PathRecordFields kPathRecord;

struct McMemberRecord : Wire<McMemberRecord, 52> {
  static constexpr AttributeId kId = UMAD_SA_ATTR_MCMEMBER_REC;
};
struct McMemberRecordFields {
  template <typename T>
  using F = Field<McMemberRecord, T>;
  F<Gid> mgid{"mgid", Byte(0), Bits(128), Component(0)};
  F<Gid> port_gid{"port_gid", Byte(16), Bits(128), Component(1)};
  F<QKey> q_key{"q_key", Byte(32), Bits(32), Component(2)};
  F<Lid> mlid{"mlid", Byte(36), Bits(16), Component(3)};
  F<uint8_t> mtu_selector{"mtu_selector", Byte(38), Bits(2), Component(4)};
  F<uint8_t> mtu{"mtu", Byte(38, 2), Bits(6), Component(5)};
  F<uint8_t> tclass{"tclass", Byte(39), Bits(8), Component(6)};
  F<PKey> p_key{"p_key", Byte(40), Bits(16), Component(7)};
  F<uint8_t> rate_selector{"rate_selector", Byte(42), Bits(2), Component(8)};
  F<uint8_t> rate{"rate", Byte(42, 2), Bits(6), Component(9)};
  F<uint8_t> packet_life_time_selector{"packet_life_time_selector", Byte(43), Bits(2),
                                       Component(10)};
  F<uint8_t> packet_life_time{"packet_life_time", Byte(43, 2), Bits(6), Component(11)};
  F<uint8_t> sl{"sl", Byte(44), Bits(4), Component(12)};
  F<Hex<uint32_t>> flow_label{"flow_label", Byte(44, 4), Bits(20), Component(13)};
  F<uint8_t> hop_limit{"hop_limit", Byte(47), Bits(8), Component(14)};
  F<uint8_t> scope{"scope", Byte(48), Bits(4), Component(15)};
  F<uint8_t> join_state{"join_state", Byte(48, 4), Bits(4), Component(16)};
  F<bool> proxy_join{"proxy_join", Byte(49), Bits(1), Component(17)};
};
inline constexpr McMemberRecordFields kMcMemberRecord;

}  // namespace weft::mad
