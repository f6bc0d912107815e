#include "scenarios/invariants/outside/sm/fat_tree.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_format.h"

namespace weft::scenarios::reference {
namespace {

using fabric::PortRef;

constexpr size_t kLargestTreeChecked = 64;

// The switches of one level, each with the leaves below it, once for each way down.
using Level = std::map<NodeId, std::multiset<NodeId>>;

// Returns the hosts of each leaf, if the subnet is a whole tree.
std::optional<size_t> HostsOfEachLeaf(const SettledSubnet& subnet) {
  std::map<NodeId, std::multiset<NodeId>> neighbours;
  std::map<NodeId, size_t> hosts;
  for (const PortRef port : subnet.part.cabled_ports) {
    const PortRef peer = *subnet.port(port).peer;
    if (!subnet.node(port).is_switch()) continue;
    if (subnet.node(peer).is_switch()) {
      neighbours[port.node].insert(peer.node);
    } else {
      ++hosts[port.node];
    }
  }
  if (hosts.size() < 2) return std::nullopt;
  const size_t width = hosts.begin()->second;
  Level level;
  for (const auto& [leaf, count] : hosts) {
    if (count != width) return std::nullopt;
    level[leaf] = {leaf};
  }
  const std::set<NodeId> leaves = [&] {
    std::set<NodeId> all;
    for (const auto& [leaf, count] : hosts) all.insert(leaf);
    return all;
  }();
  for (Level below;;) {
    Level above;
    size_t ways_up = 0;
    for (const auto& [node, reached] : level) {
      const size_t before = ways_up;
      for (const NodeId next : neighbours[node]) {
        if (level.contains(next)) return std::nullopt;
        if (below.contains(next)) continue;
        above[next].insert(reached.begin(), reached.end());
        ++ways_up;
      }
      if (ways_up != before && ways_up != before + width) return std::nullopt;
    }
    if (above.empty()) break;
    if (ways_up != level.size() * width) return std::nullopt;
    below = std::exchange(level, std::move(above));
  }
  const bool is_whole = std::ranges::all_of(
      level, [&](const auto& top) { return std::ranges::equal(top.second, leaves); });
  return is_whole ? std::optional(width) : std::nullopt;
}

}  // namespace

std::optional<std::string> FatTreeProblem(const SettledSubnet& subnet) {
  const Settings& settings = subnet.settings();
  const fabric::Topology& topology = subnet.fabric().topology();
  const auto has_other_rate = [&](PortRef port) {
    return topology.port(port).rate != topology.port(subnet.part.cabled_ports.front()).rate;
  };
  if ((settings.routing != "auto" && settings.routing != "ftree") || settings.reads_route_files ||
      subnet.tally.upsets > 0 || subnet.tally.orders > 1 ||
      topology.switch_count() > kLargestTreeChecked ||
      std::ranges::any_of(subnet.part.cabled_ports, has_other_rate)) {
    return std::nullopt;
  }
  const std::optional<size_t> width = HostsOfEachLeaf(subnet);
  if (!width) return std::nullopt;
  if (subnet.report.engine != "ftree") {
    return "a whole fat tree is routed by " + subnet.report.engine;
  }
  // A leaf has as many cables up as hosts, and its hosts send to all others.
  const auto is_host = [](PortRef end) { return end.port != 0; };
  const uint64_t least = std::ranges::count_if(subnet.part.end_ports, is_host) - *width;
  const uint64_t load = CheckPart(subnet.evidence, subnet.part).max_link_load;
  if (load <= least) return "";
  return absl::StrFormat("a link of a whole fat tree carries %d routes, where %d would do", load,
                         least);
}

}  // namespace weft::scenarios::reference
