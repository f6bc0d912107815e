#include "fabric/data/data_links.h"

#include <algorithm>

namespace weft::fabric {
namespace {

uint64_t LinkIdOf(PortRef out, bool is_loopback) {
  return uint64_t{out.node.value()} << 9 | uint64_t{out.port} << 1 | (is_loopback ? 1 : 0);
}

PortRef PortOfLink(uint64_t link) {
  return {NodeId(static_cast<uint32_t>(link >> 9)), static_cast<PortNumber>(link >> 1)};
}

}  // namespace

uint64_t DataLinks::LinkOf(PortRef out) { return LinkIdOf(out, /*is_loopback=*/false); }

std::vector<sim::Link> DataLinks::Along(PortRef from, const DataPath& path) const {
  const auto rate_of = [this](PortRef out) {
    return devices_.topology().port(out).rate.data_bits_per_second();
  };
  if (path.cables.empty()) return {{LinkIdOf(from, /*is_loopback=*/true), rate_of(from)}};
  std::vector<sim::Link> links;
  links.reserve(path.cables.size());
  for (const DataPath::Cable& cable : path.cables) {
    links.push_back({LinkOf(cable.out), rate_of(cable.out), cable.vl, cable.is_arbitrated});
  }
  return links;
}

sim::Arbitration DataLinks::ArbitrationOf(uint64_t link) const {
  constexpr uint32_t kHighLimitUnit = 4096;  // Bytes.
  constexpr uint8_t kNoHighLimit = 255;
  const Port& port = devices_.port(PortOfLink(link));
  const auto& [low, high] = port.tables().vl_arbitration;
  sim::Arbitration arbitration;
  for (size_t entry = 0; entry < low.size(); entry += 2) {
    arbitration.low[low[entry] % sim::kLanes] += low[entry + 1];
    arbitration.high[high[entry] % sim::kLanes] += high[entry + 1];
  }
  // High priority sends up to its limit, but at least one packet. Then low priority sends one.
  const uint32_t packet = 128U << port.info.Get(mad::kPortInfo.neighbor_mtu);
  const uint8_t limit = port.info.Get(mad::kPortInfo.vl_high_limit);
  arbitration.high_turn = std::max(limit * kHighLimitUnit, packet);
  arbitration.low_turn = limit == kNoHighLimit ? 0 : packet;
  return arbitration;
}

void DataLinks::OnWait(uint64_t link, uint32_t lanes, Duration before, Duration now) {
  const auto ticks = static_cast<uint64_t>(now / kWaitTick - before / kWaitTick);
  PortCounters& counters = devices_.port(PortOfLink(link)).counters;
  counters.Add(Counter::kXmitWait, ticks);
  for (unsigned vl = 0; lanes >> vl != 0; ++vl) {
    if ((lanes >> vl & 1) != 0) counters.Add(NthCounter(Counter::kXmitWaitOfVl, vl), ticks);
  }
}

}  // namespace weft::fabric
