#include "fabric/sma/pma.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "mad/wire/common_attributes.h"
#include "mad/wire/perf_attributes.h"

namespace weft::fabric {
namespace {

constexpr uint8_t kPmaResponseTime = 18;

// The payload of any attribute that holds counters.
struct CounterData : mad::Wire<CounterData, 192> {};

// A field that shows a counter. Fields with no gauge count what is not modelled, and stay zero.
struct Gauge {
  unsigned bit_offset;
  unsigned bit_width;
  Counter counter;
  unsigned select_bit;
};

struct CounterAttribute {
  mad::AttributeId id;
  // In a Set, the bits of these fields choose the counters to clear; the first has the lowest bits.
  std::vector<mad::FieldSpec> selects;
  std::vector<Gauge> gauges;
};

Gauge GaugeOf(const mad::FieldSpec& field, Counter counter, unsigned select_bit) {
  return {field.bit_offset, field.bit_width, counter, select_bit};
}

// PortCounters and PortCountersExtended give these the same names and order.
template <typename Fields>
void AddErrorGauges(const Fields& fields, unsigned first_bit, std::vector<Gauge>& gauges) {
  for (Gauge gauge :
       {GaugeOf(fields.symbol_error_counter, Counter::kSymbolErrors, 0),
        GaugeOf(fields.link_error_recovery_counter, Counter::kLinkErrorRecoveries, 1),
        GaugeOf(fields.link_downed_counter, Counter::kLinkDowned, 2),
        GaugeOf(fields.port_rcv_errors, Counter::kRcvErrors, 3),
        GaugeOf(fields.port_rcv_switch_relay_errors, Counter::kRcvSwitchRelayErrors, 5),
        GaugeOf(fields.port_xmit_discards, Counter::kXmitDiscards, 6),
        GaugeOf(fields.port_xmit_constraint_errors, Counter::kXmitConstraintErrors, 7),
        GaugeOf(fields.port_rcv_constraint_errors, Counter::kRcvConstraintErrors, 8),
        GaugeOf(fields.local_link_integrity_errors, Counter::kLinkIntegrityErrors, 9),
        GaugeOf(fields.vl15_dropped, Counter::kVl15Dropped, 11)}) {
    gauge.select_bit += first_bit;
    gauges.push_back(gauge);
  }
}

CounterAttribute BasicCounters() {
  const auto& fields = mad::kPortCounters;
  std::vector<Gauge> gauges = {GaugeOf(fields.port_xmit_data, Counter::kXmitWords, 12),
                               GaugeOf(fields.port_rcv_data, Counter::kRcvWords, 13),
                               GaugeOf(fields.port_xmit_pkts, Counter::kXmitPackets, 14),
                               GaugeOf(fields.port_rcv_pkts, Counter::kRcvPackets, 15),
                               GaugeOf(fields.port_xmit_wait, Counter::kXmitWait, 16)};
  AddErrorGauges(fields, 0, gauges);
  return {mad::PortCounters::kId, {fields.counter_select, fields.counter_select2}, gauges};
}

CounterAttribute ExtendedCounters() {
  const auto& fields = mad::kPortCountersExtended;
  std::vector<Gauge> gauges = {
      GaugeOf(fields.port_xmit_data, Counter::kXmitWords, 0),
      GaugeOf(fields.port_rcv_data, Counter::kRcvWords, 1),
      GaugeOf(fields.port_xmit_pkts, Counter::kXmitPackets, 2),
      GaugeOf(fields.port_rcv_pkts, Counter::kRcvPackets, 3),
      GaugeOf(fields.port_unicast_xmit_pkts, Counter::kUnicastXmitPackets, 4),
      GaugeOf(fields.port_unicast_rcv_pkts, Counter::kUnicastRcvPackets, 5),
      GaugeOf(fields.port_multicast_xmit_pkts, Counter::kMulticastXmitPackets, 6),
      GaugeOf(fields.port_multicast_rcv_pkts, Counter::kMulticastRcvPackets, 7),
      GaugeOf(fields.port_xmit_wait, Counter::kXmitWait, 28)};
  AddErrorGauges(fields, 16, gauges);
  return {mad::PortCountersExtended::kId, {fields.counter_select, fields.counter_select2}, gauges};
}

// `counters` has each counter's position in the row.
CounterAttribute RowOfCounters(mad::CounterRow row,
                               const std::vector<std::pair<unsigned, Counter>>& counters) {
  CounterAttribute attribute{row.id, {mad::kPortCounters.counter_select}};
  for (const auto& [position, counter] : counters) {
    attribute.gauges.push_back({mad::CounterRow::kFirstBit + position * row.counter_bits,
                                row.counter_bits, counter, position});
  }
  return attribute;
}

CounterAttribute RowOfSixteen(mad::CounterRow row, Counter first) {
  std::vector<std::pair<unsigned, Counter>> counters(16);
  for (unsigned i = 0; i < counters.size(); ++i) counters[i] = {i, NthCounter(first, i)};
  return RowOfCounters(row, counters);
}

const std::vector<CounterAttribute>& CounterAttributes() {
  const auto& speeds = mad::kPortExtendedSpeedsCounters;
  static const auto& attributes = *new std::vector<CounterAttribute>{
      BasicCounters(),
      ExtendedCounters(),
      RowOfCounters(mad::kPortRcvErrorDetails, {{0, Counter::kLocalPhysicalErrors},
                                                {3, Counter::kDlidMappingErrors},
                                                {4, Counter::kVlMappingErrors}}),
      RowOfCounters(mad::kPortXmitDiscardDetails, {{0, Counter::kInactiveDiscards}}),
      RowOfSixteen(mad::kPortXmitDataSl, Counter::kXmitWordsOfSl),
      RowOfSixteen(mad::kPortRcvDataSl, Counter::kRcvWordsOfSl),
      RowOfSixteen(mad::kPortVlXmitWaitCounters, Counter::kXmitWaitOfVl),
      {mad::PortExtendedSpeedsCounters::kId,
       {speeds.counter_select},
       {GaugeOf(speeds.error_detection_counter_lane0, Counter::kLaneErrors, 2)}}};
  return attributes;
}

// Empty if the node has no such port. To an adapter, 0 means the port that it is asked through.
std::vector<PortCounters*> SelectPorts(Devices& devices, PortRef end, PortNumber select) {
  const auto counters_of = [&](PortRef ref) {
    devices.UpdateCounters(ref);
    return &devices.port(ref).counters;
  };
  if (select == 0) return {counters_of(end)};
  std::vector<PortCounters*> selected;
  for (unsigned number = 1; devices.HasPort(end.node, number); ++number) {
    if (select != number && select != mad::kAllPorts) continue;
    selected.push_back(counters_of({end.node, static_cast<PortNumber>(number)}));
  }
  return selected;
}

mad::Mad ServeCounters(Devices& devices, PortRef end, const mad::Mad& request,
                       const CounterAttribute& attribute) {
  const auto asked = request.payload<CounterData>();
  CounterData answer;
  const auto echo = [&](const mad::FieldSpec& field) {
    const uint64_t value = mad::ReadBits(asked.bytes.data(), field.bit_offset, field.bit_width);
    mad::WriteBits(answer.bytes.data(), field.bit_offset, field.bit_width, value);
    return value;
  };
  const std::vector<PortCounters*> ports =
      SelectPorts(devices, end, static_cast<PortNumber>(echo(mad::kPortCounters.port_select)));
  if (ports.empty()) return mad::MakeResponse(request, UMAD_STATUS_INVALID_ATTR_VALUE);

  uint64_t selected = 0;
  unsigned shift = 0;
  for (const mad::FieldSpec& field : attribute.selects) {
    selected |= echo(field) << shift;
    shift += field.bit_width;
  }
  const uint64_t clear = request.method() == mad::Method::kSet ? selected : 0;
  for (const Gauge& gauge : attribute.gauges) {
    uint64_t sum = 0;
    for (PortCounters* port : ports) {
      if ((clear >> gauge.select_bit & 1) != 0) port->Clear(gauge.counter);
      sum += port->Get(gauge.counter);
    }
    mad::WriteBits(answer.bytes.data(), gauge.bit_offset, gauge.bit_width,
                   std::min(sum, UINT64_MAX >> (64 - gauge.bit_width)));
  }
  return mad::MakeResponse(request).set_payload(answer);
}

mad::ClassPortInfo PmaClassPortInfo() {
  using mad::kClassPortInfo;
  return mad::ClassPortInfo()
      .Set(kClassPortInfo.base_version, UMAD_BASE_VERSION)
      .Set(kClassPortInfo.class_version, mad::ClassVersion(mad::MgmtClass::kPerf))
      .Set(kClassPortInfo.capability_mask, mad::kIsAllPortSelectSupported |
                                               mad::kIsExtendedWidthSupported |
                                               mad::kIsPortXmitWaitSupported)
      .Set(kClassPortInfo.capability_mask2, mad::kIsAdditionalPortCountersExtendedSupported)
      .Set(kClassPortInfo.resp_time_value, kPmaResponseTime);
}

}  // namespace

bool IsForPma(const mad::Mad& mad) {
  return mad.mgmt_class() == mad::MgmtClass::kPerf &&
         (mad.method() == mad::Method::kGet || mad.method() == mad::Method::kSet);
}

mad::Mad ServePerformance(Devices& devices, PortRef end, const mad::Mad& request) {
  if (request.Get(mad::kHeader.class_version) != mad::ClassVersion(mad::MgmtClass::kPerf)) {
    return mad::MakeResponse(request, UMAD_STATUS_BAD_VERSION);
  }
  const mad::AttributeId id = request.attribute_id();
  for (const CounterAttribute& attribute : CounterAttributes()) {
    if (attribute.id == id) return ServeCounters(devices, end, request, attribute);
  }
  if (id == mad::ClassPortInfo::kId && request.method() == mad::Method::kGet) {
    return mad::MakeResponse(request).set_payload(PmaClassPortInfo());
  }
  return mad::MakeResponse(request, UMAD_STATUS_ATTR_NOT_SUPPORTED);
}

}  // namespace weft::fabric
