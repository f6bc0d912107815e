#include "fabric/pma.h"

#include <algorithm>
#include <array>
#include <vector>

#include "mad/wire/common_attributes.h"
#include "mad/wire/perf_attributes.h"

namespace weft::fabric {
namespace {

constexpr uint8_t kPmaResponseTime = 18;

// A field that shows a counter. Fields with no entry count what is not modelled, and stay zero.
template <typename Attribute>
struct Gauge {
  mad::Field<Attribute, uint64_t> field;
  Counter counter;
  unsigned select_bit;
};

constexpr std::array<Gauge<mad::PortCounters>, 10> kGauges = {{
    {mad::kPortCounters.link_downed_counter, Counter::kLinkDowned, 2},
    {mad::kPortCounters.port_rcv_switch_relay_errors, Counter::kRcvSwitchRelayErrors, 5},
    {mad::kPortCounters.port_xmit_discards, Counter::kXmitDiscards, 6},
    {mad::kPortCounters.port_xmit_constraint_errors, Counter::kXmitConstraintErrors, 7},
    {mad::kPortCounters.port_rcv_constraint_errors, Counter::kRcvConstraintErrors, 8},
    {mad::kPortCounters.vl15_dropped, Counter::kVl15Dropped, 11},
    {mad::kPortCounters.port_xmit_data, Counter::kXmitWords, 12},
    {mad::kPortCounters.port_rcv_data, Counter::kRcvWords, 13},
    {mad::kPortCounters.port_xmit_pkts, Counter::kXmitPackets, 14},
    {mad::kPortCounters.port_rcv_pkts, Counter::kRcvPackets, 15},
}};

constexpr std::array<Gauge<mad::PortCountersExtended>, 8> kExtendedGauges = {{
    {mad::kPortCountersExtended.port_xmit_data, Counter::kXmitWords, 0},
    {mad::kPortCountersExtended.port_rcv_data, Counter::kRcvWords, 1},
    {mad::kPortCountersExtended.port_xmit_pkts, Counter::kXmitPackets, 2},
    {mad::kPortCountersExtended.port_rcv_pkts, Counter::kRcvPackets, 3},
    {mad::kPortCountersExtended.port_unicast_xmit_pkts, Counter::kUnicastXmitPackets, 4},
    {mad::kPortCountersExtended.port_unicast_rcv_pkts, Counter::kUnicastRcvPackets, 5},
    {mad::kPortCountersExtended.port_multicast_xmit_pkts, Counter::kMulticastXmitPackets, 6},
    {mad::kPortCountersExtended.port_multicast_rcv_pkts, Counter::kMulticastRcvPackets, 7},
}};

// Empty if the node has no such port. To an adapter, 0 means the port that it is asked through.
std::vector<PortCounters*> SelectPorts(Hardware& hardware, PortRef end, PortNumber select) {
  if (select == 0) return {&hardware.port(end).counters};
  std::vector<PortCounters*> selected;
  for (unsigned number = 1; hardware.HasPort(end.node, number); ++number) {
    if (select != number && select != mad::kAllPorts) continue;
    selected.push_back(&hardware.port({end.node, static_cast<PortNumber>(number)}).counters);
  }
  return selected;
}

template <typename Attribute, size_t Count, typename Fields>
mad::Mad ServeCounters(Hardware& hardware, PortRef end, const mad::Mad& request,
                       const Fields& fields, const std::array<Gauge<Attribute>, Count>& gauges) {
  const auto asked = request.payload<Attribute>();
  const std::vector<PortCounters*> ports =
      SelectPorts(hardware, end, asked.Get(fields.port_select));
  if (ports.empty()) return mad::MakeResponse(request, UMAD_STATUS_INVALID_ATTR_VALUE);

  const unsigned clear =
      request.method() == mad::Method::kSet ? asked.Get(fields.counter_select) : 0;
  Attribute answer;
  answer.Set(fields.port_select, asked.Get(fields.port_select))
      .Set(fields.counter_select, asked.Get(fields.counter_select));
  for (const Gauge<Attribute>& gauge : gauges) {
    uint64_t sum = 0;
    for (PortCounters* port : ports) {
      if ((clear >> gauge.select_bit & 1) != 0) port->Clear(gauge.counter);
      sum += port->Get(gauge.counter);
    }
    answer.Set(gauge.field, std::min(sum, UINT64_MAX >> (64 - gauge.field.bit_width)));
  }
  return mad::MakeResponse(request).set_payload(answer);
}

mad::ClassPortInfo PmaClassPortInfo() {
  using mad::kClassPortInfo;
  return mad::ClassPortInfo()
      .Set(kClassPortInfo.base_version, UMAD_BASE_VERSION)
      .Set(kClassPortInfo.class_version, mad::ClassVersion(mad::MgmtClass::kPerf))
      .Set(kClassPortInfo.capability_mask,
           mad::kIsAllPortSelectSupported | mad::kIsExtendedWidthSupported)
      .Set(kClassPortInfo.resp_time_value, kPmaResponseTime);
}

}  // namespace

bool IsForPma(const mad::Mad& mad) {
  return mad.mgmt_class() == mad::MgmtClass::kPerf &&
         (mad.method() == mad::Method::kGet || mad.method() == mad::Method::kSet);
}

mad::Mad ServePerformance(Hardware& hardware, PortRef end, const mad::Mad& request) {
  if (request.Get(mad::kHeader.class_version) != mad::ClassVersion(mad::MgmtClass::kPerf)) {
    return mad::MakeResponse(request, UMAD_STATUS_BAD_VERSION);
  }
  hardware.UpdateCounters();
  const mad::AttributeId id = request.attribute_id();
  if (id == mad::PortCounters::kId) {
    return ServeCounters(hardware, end, request, mad::kPortCounters, kGauges);
  }
  if (id == mad::PortCountersExtended::kId) {
    return ServeCounters(hardware, end, request, mad::kPortCountersExtended, kExtendedGauges);
  }
  if (id == mad::ClassPortInfo::kId && request.method() == mad::Method::kGet) {
    return mad::MakeResponse(request).set_payload(PmaClassPortInfo());
  }
  return mad::MakeResponse(request, UMAD_STATUS_ATTR_NOT_SUPPORTED);
}

}  // namespace weft::fabric
