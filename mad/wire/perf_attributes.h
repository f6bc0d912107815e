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
inline constexpr uint16_t kIsPortXmitWaitSupported = 1U << 12;
// This bit of its second mask says that PortCountersExtended has the error counters too.
inline constexpr uint32_t kIsAdditionalPortCountersExtendedSupported = 1U << 1;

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

struct PortCountersExtended : Wire<PortCountersExtended, 184> {
  static constexpr AttributeId kId = 0x1d;
};
struct PortCountersExtendedFields {
  template <typename T>
  using F = Field<PortCountersExtended, T>;
  F<PortNumber> port_select{"port_select", Byte(1), Bits(8)};
  F<Hex<uint16_t>> counter_select{"counter_select", Byte(2), Bits(16)};
  F<Hex<uint32_t>> counter_select2{"counter_select2", Byte(4), Bits(32)};
  F<uint64_t> port_xmit_data{"port_xmit_data", Byte(8), Bits(64)};
  F<uint64_t> port_rcv_data{"port_rcv_data", Byte(16), Bits(64)};
  F<uint64_t> port_xmit_pkts{"port_xmit_pkts", Byte(24), Bits(64)};
  F<uint64_t> port_rcv_pkts{"port_rcv_pkts", Byte(32), Bits(64)};
  F<uint64_t> port_unicast_xmit_pkts{"port_unicast_xmit_pkts", Byte(40), Bits(64)};
  F<uint64_t> port_unicast_rcv_pkts{"port_unicast_rcv_pkts", Byte(48), Bits(64)};
  F<uint64_t> port_multicast_xmit_pkts{"port_multicast_xmit_pkts", Byte(56), Bits(64)};
  F<uint64_t> port_multicast_rcv_pkts{"port_multicast_rcv_pkts", Byte(64), Bits(64)};
  F<uint64_t> symbol_error_counter{"symbol_error_counter", Byte(72), Bits(64)};
  F<uint64_t> link_error_recovery_counter{"link_error_recovery_counter", Byte(80), Bits(64)};
  F<uint64_t> link_downed_counter{"link_downed_counter", Byte(88), Bits(64)};
  F<uint64_t> port_rcv_errors{"port_rcv_errors", Byte(96), Bits(64)};
  F<uint64_t> port_rcv_remote_physical_errors{"port_rcv_remote_physical_errors", Byte(104),
                                              Bits(64)};
  F<uint64_t> port_rcv_switch_relay_errors{"port_rcv_switch_relay_errors", Byte(112), Bits(64)};
  F<uint64_t> port_xmit_discards{"port_xmit_discards", Byte(120), Bits(64)};
  F<uint64_t> port_xmit_constraint_errors{"port_xmit_constraint_errors", Byte(128), Bits(64)};
  F<uint64_t> port_rcv_constraint_errors{"port_rcv_constraint_errors", Byte(136), Bits(64)};
  F<uint64_t> local_link_integrity_errors{"local_link_integrity_errors", Byte(144), Bits(64)};
  F<uint64_t> excessive_buffer_overrun_errors{"excessive_buffer_overrun_errors", Byte(152),
                                              Bits(64)};
  F<uint64_t> vl15_dropped{"vl15_dropped", Byte(160), Bits(64)};
  F<uint64_t> port_xmit_wait{"port_xmit_wait", Byte(168), Bits(64)};
  F<uint64_t> qp1_dropped{"qp1_dropped", Byte(176), Bits(64)};
};
inline constexpr PortCountersExtendedFields kPortCountersExtended;

// An optional attribute that has the port_select and counter_select of PortCounters, and then a row
// of counters of one width. Counter N is cleared by bit N of counter_select.
struct CounterRow {
  static constexpr unsigned kFirstBit = 32;

  AttributeId id;
  unsigned counter_bits;
};
// Its counters are local physical, malformed packet, buffer overrun, DLID mapping, VL mapping and
// looping errors.
inline constexpr CounterRow kPortRcvErrorDetails{0x15, 16};
// Its counters are discards for an inactive port, the neighbour's MTU, and the two lifetimes.
inline constexpr CounterRow kPortXmitDiscardDetails{0x16, 16};
inline constexpr CounterRow kPortVlXmitWaitCounters{0x1c, 16};  // By VL.
inline constexpr CounterRow kPortXmitDataSl{0x36, 32};          // By SL.
inline constexpr CounterRow kPortRcvDataSl{0x37, 32};

// The error counters of FDR and faster links. Only the first lane's are declared.
struct PortExtendedSpeedsCounters : Wire<PortExtendedSpeedsCounters, 140> {
  static constexpr AttributeId kId = 0x1f;
};
struct PortExtendedSpeedsCountersFields {
  template <typename T>
  using F = Field<PortExtendedSpeedsCounters, T>;
  F<Hex<uint64_t>> counter_select{"counter_select", Byte(8), Bits(64)};
  F<uint64_t> error_detection_counter_lane0{"error_detection_counter_lane0", Byte(20), Bits(16)};
};
inline constexpr PortExtendedSpeedsCountersFields kPortExtendedSpeedsCounters;

}  // namespace weft::mad
