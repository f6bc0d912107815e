// The attributes of performance management. Offsets count from the start of the attribute.
#pragma once

#include <cstdint>

#include "mad/ids.h"
#include "mad/wire/field.h"
#include "mad/wire/mad.h"

namespace weft::mad {

// Bits of this class's ClassPortInfo capability mask.
inline constexpr uint16_t kIsAllPortSelectSupported = 1U << 8;
inline constexpr uint16_t kIsExtendedWidthSupported = 1U << 9;

// The port_select that asks for the sum of a node's ports.
inline constexpr PortNumber kAllPorts = 0xff;

// Each counter stops at its largest value. A Set clears those whose bit is in counter_select: bit 0
// for the first, and so on. Data is counted in words of four bytes.
struct PortCounters : Wire<PortCounters, 44> {
  static constexpr AttributeId kId = 0x12;
};
struct PortCountersFields {
  template <typename T>
  using F = Field<PortCounters, T>;
  F<PortNumber> port_select{"port_select", Byte(1), Bits(8)};
  F<Hex<uint16_t>> counter_select{"counter_select", Byte(2), Bits(16)};
  F<uint64_t> symbol_error_counter{"symbol_error_counter", Byte(4), Bits(16)};
  F<uint64_t> link_error_recovery_counter{"link_error_recovery_counter", Byte(6), Bits(8)};
  F<uint64_t> link_downed_counter{"link_downed_counter", Byte(7), Bits(8)};
  F<uint64_t> port_rcv_errors{"port_rcv_errors", Byte(8), Bits(16)};
  F<uint64_t> port_rcv_remote_physical_errors{"port_rcv_remote_physical_errors", Byte(10),
                                              Bits(16)};
  F<uint64_t> port_rcv_switch_relay_errors{"port_rcv_switch_relay_errors", Byte(12), Bits(16)};
  F<uint64_t> port_xmit_discards{"port_xmit_discards", Byte(14), Bits(16)};
  F<uint64_t> port_xmit_constraint_errors{"port_xmit_constraint_errors", Byte(16), Bits(8)};
  F<uint64_t> port_rcv_constraint_errors{"port_rcv_constraint_errors", Byte(17), Bits(8)};
  F<Hex<uint8_t>> counter_select2{"counter_select2", Byte(18), Bits(8)};
  F<uint64_t> local_link_integrity_errors{"local_link_integrity_errors", Byte(19), Bits(4)};
  F<uint64_t> excessive_buffer_overrun_errors{"excessive_buffer_overrun_errors", Byte(19, 4),
                                              Bits(4)};
  F<uint64_t> vl15_dropped{"vl15_dropped", Byte(22), Bits(16)};
  F<uint64_t> port_xmit_data{"port_xmit_data", Byte(24), Bits(32)};
  F<uint64_t> port_rcv_data{"port_rcv_data", Byte(28), Bits(32)};
  F<uint64_t> port_xmit_pkts{"port_xmit_pkts", Byte(32), Bits(32)};
  F<uint64_t> port_rcv_pkts{"port_rcv_pkts", Byte(36), Bits(32)};
  F<uint64_t> port_xmit_wait{"port_xmit_wait", Byte(40), Bits(32)};
};
inline constexpr PortCountersFields kPortCounters;

struct PortCountersExtended : Wire<PortCountersExtended, 72> {
  static constexpr AttributeId kId = 0x1d;
};
struct PortCountersExtendedFields {
  template <typename T>
  using F = Field<PortCountersExtended, T>;
  F<PortNumber> port_select{"port_select", Byte(1), Bits(8)};
  F<Hex<uint16_t>> counter_select{"counter_select", Byte(2), Bits(16)};
  F<uint64_t> port_xmit_data{"port_xmit_data", Byte(8), Bits(64)};
  F<uint64_t> port_rcv_data{"port_rcv_data", Byte(16), Bits(64)};
  F<uint64_t> port_xmit_pkts{"port_xmit_pkts", Byte(24), Bits(64)};
  F<uint64_t> port_rcv_pkts{"port_rcv_pkts", Byte(32), Bits(64)};
  F<uint64_t> port_unicast_xmit_pkts{"port_unicast_xmit_pkts", Byte(40), Bits(64)};
  F<uint64_t> port_unicast_rcv_pkts{"port_unicast_rcv_pkts", Byte(48), Bits(64)};
  F<uint64_t> port_multicast_xmit_pkts{"port_multicast_xmit_pkts", Byte(56), Bits(64)};
  F<uint64_t> port_multicast_rcv_pkts{"port_multicast_rcv_pkts", Byte(64), Bits(64)};
};
inline constexpr PortCountersExtendedFields kPortCountersExtended;

}  // namespace weft::mad
