#include "fabric/checks/port_check.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "fabric/checks/route_check.h"

namespace weft::fabric {
namespace {

// The median of the rates of the cables that are like the one at `end`, which is a switch's port. A
// cable that is the only one of its kind is compared with all the others.
mad::LinkRate UsualRateAt(const Topology& topology, PortRef end) {
  const auto joins_switches = [&](const PortSpec& port) {
    return topology.node(port.peer->node).is_switch();
  };
  std::vector<mad::LinkRate> all;
  std::vector<mad::LinkRate> alike;
  for (const PortSpec& port : topology.node(end.node).ports) {
    if (!port.peer) continue;
    all.push_back(port.rate);
    if (joins_switches(port) == joins_switches(topology.port(end))) alike.push_back(port.rate);
  }
  std::vector<mad::LinkRate>& rates = alike.size() > 1 ? alike : all;
  std::ranges::stable_sort(rates, {},
                           [](mad::LinkRate rate) { return rate.data_bits_per_second(); });
  return rates[rates.size() / 2];
}

}  // namespace

std::vector<std::string> FindDuplicateLids(const Topology& topology,
                                           absl::Span<const PortRef> end_ports) {
  std::vector<std::pair<Lid, PortRef>> by_lid;
  for (const PortRef end : end_ports) {
    if (IsUnicast(topology.port(end).lid)) by_lid.emplace_back(topology.port(end).lid, end);
  }
  std::ranges::sort(by_lid);
  std::vector<std::string> findings;
  std::optional<NodeNames> names;
  PortRef farthest_holder;
  int end_of_held = 0;
  for (const auto& [lid, end] : by_lid) {
    if (lid.value() < end_of_held) {
      if (!names) names.emplace(topology);
      findings.push_back(absl::StrCat(names->PortName(farthest_holder), " and ",
                                      names->PortName(end), " both hold LID ", lid.value()));
      if (findings.size() == kMaxFindings) break;
    }
    if (const int past = lid.value() + (1 << topology.port(end).lmc); past > end_of_held) {
      end_of_held = past;
      farthest_holder = end;
    }
  }
  return findings;
}

std::vector<SlowLink> FindSlowLinks(const Topology& topology) {
  // By the cable's own rate and its lower end: the rate that it falls short of.
  std::map<std::pair<uint64_t, PortRef>, mad::LinkRate> slow;
  for (uint32_t index = 0; index < topology.nodes().size(); ++index) {
    const NodeSpec& node = topology.nodes()[index];
    if (!node.is_switch()) continue;
    uint64_t fastest = 0;
    for (const PortSpec& port : node.ports) {
      if (port.peer) fastest = std::max(fastest, port.rate.data_bits_per_second());
    }
    for (int number = 1; number <= node.port_count(); ++number) {
      const PortRef end{NodeId(index), static_cast<PortNumber>(number)};
      const PortSpec& port = topology.port(end);
      const uint64_t own = port.rate.data_bits_per_second();
      if (!port.peer || own == fastest) continue;
      const mad::LinkRate usual = UsualRateAt(topology, end);
      if (own < usual.data_bits_per_second())
        slow.try_emplace({own, std::min(end, *port.peer)}, usual);
    }
  }
  std::vector<SlowLink> findings;
  if (slow.empty()) return findings;
  const NodeNames names(topology);
  findings.reserve(slow.size());
  for (const auto& [key, usual] : slow) {
    const PortSpec& port = topology.port(key.second);
    findings.push_back(
        {key.second,
         absl::StrCat(names.PortName(key.second), " to ", names.PortName(*port.peer), " runs at ",
                      port.rate.text(), ", beside cables at ", usual.text())});
  }
  return findings;
}

}  // namespace weft::fabric
