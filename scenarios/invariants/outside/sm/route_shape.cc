#include "scenarios/invariants/outside/sm/route_shape.h"

#include <algorithm>
#include <map>
#include <set>
#include <vector>

#include "absl/strings/str_format.h"

namespace weft::scenarios::reference {
namespace {

using fabric::PortRef;
using Choices = std::set<PortNumber>;

constexpr size_t kMostSwitchesChecked = 64;

class ShortestPaths {
 public:
  explicit ShortestPaths(const SettledSubnet& subnet) {
    for (const PortRef port : subnet.part.cabled_ports) {
      const PortRef peer = *subnet.port(port).peer;
      if (subnet.node(port).is_switch() && subnet.node(peer).is_switch()) {
        links_[port.node][port.port] = peer.node;
      }
    }
    for (const auto& [target, ignored] : links_) {
      std::map<NodeId, int>& hops = hops_[target] = {{target, 0}};
      std::vector<NodeId> queue = {target};
      for (size_t next = 0; next < queue.size(); ++next) {
        for (const auto& [port, peer] : links_.at(queue[next])) {
          if (hops.emplace(peer, hops[queue[next]] + 1).second) queue.push_back(peer);
        }
      }
    }
  }

  // By switch and port: the switch at the other end.
  const std::map<NodeId, std::map<PortNumber, NodeId>>& links() const { return links_; }

  // The ports of `at` that lead nearer to `target`.
  Choices Towards(NodeId at, NodeId target) const {
    const std::map<NodeId, int>& hops = hops_.at(target);
    Choices choices;
    for (const auto& [port, peer] : links_.at(at)) {
      if (hops.at(peer) < hops.at(at)) choices.insert(port);
    }
    return choices;
  }

 private:
  std::map<NodeId, std::map<PortNumber, NodeId>> links_;
  std::map<NodeId, std::map<NodeId, int>> hops_;  // By target.
};

// Ports that also serve another set of choices may rightly be fuller.
bool IsSharedEvenly(const std::set<Choices>& all, std::map<PortNumber, int>& loads) {
  return std::ranges::all_of(all, [&](const Choices& choices) {
    const auto overlaps = [&](const Choices& other) {
      return other != choices &&
             std::ranges::any_of(other, [&](PortNumber port) { return choices.contains(port); });
    };
    const auto [least, most] =
        std::ranges::minmax(choices, {}, [&](PortNumber port) { return loads[port]; });
    return loads[most] - loads[least] <= 1 || std::ranges::any_of(all, overlaps);
  });
}

std::string TableProblem(const SettledSubnet& subnet, const ShortestPaths& paths, NodeId at) {
  const fabric::Topology& topology = subnet.fabric().topology();
  const auto& links = paths.links().at(at);
  const bool spreads =
      subnet.report.engine == "minhop" && std::ranges::all_of(links, [&](const auto& link) {
        return topology.port({at, link.first}).rate ==
               topology.port({at, links.begin()->first}).rate;
      });
  const std::string name = subnet.evidence.NameOf({at, 0});
  std::set<Choices> host_choices;
  std::map<PortNumber, int> loads;
  for (const auto& [base, end] : subnet.by_lid) {
    const NodeId target = end.port == 0 ? end.node : subnet.port(end).peer->node;
    if (target == at) continue;
    const Choices choices = paths.Towards(at, target);
    PortNumber before = 0;
    for (int offset = 0; offset < 1 << subnet.port(end).lmc(); ++offset) {
      const Lid lid(base.value() + offset);
      const PortNumber port = subnet.fabric().forwarding_tables().OutputPort(at, lid);
      if (!choices.contains(port)) {
        return absl::StrFormat("%s sends LID %d out of port %d, which is on no shortest path", name,
                               lid.value(), port);
      }
      if (std::exchange(before, port) == port && spreads && choices.size() > 1) {
        return absl::StrFormat("%s sends LID %d the way of the LID before it", name, lid.value());
      }
      if (offset == 0 && end.port != 0) ++loads[port];
    }
    if (end.port != 0) host_choices.insert(choices);
  }
  const bool is_first = subnet.tally.changes == 0 && subnet.tally.orders == 1;
  if (!spreads || !is_first || subnet.settings().reads_route_files ||
      IsSharedEvenly(host_choices, loads)) {
    return "";
  }
  return absl::StrFormat("%s does not share its hosts' routes evenly among equal ports", name);
}

}  // namespace

bool OwesShortestRoutes(const SettledSubnet& subnet) {
  const std::string& engine = subnet.report.engine;
  // `dfsssp` routes a tree as `ftree` does, on one lane. A fault may hide a cable, or spoil it.
  return (engine == "minhop" || engine == "dor" ||
          (engine == "dfsssp" && subnet.report.lanes > 1)) &&
         subnet.tally.faults == 0 && !subnet.report.has_faults &&
         subnet.fabric().topology().switch_count() <= kMostSwitchesChecked;
}

std::string RouteShapeProblem(const SettledSubnet& subnet) {
  const ShortestPaths paths(subnet);
  for (const auto& [at, links] : paths.links()) {
    if (std::string problem = TableProblem(subnet, paths, at); !problem.empty()) return problem;
  }
  return "";
}

}  // namespace weft::scenarios::reference
