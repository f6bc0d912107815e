#include "cli/check/simulated_subnet.h"

#include <set>
#include <utility>

#include "mad/support/status_macros.h"
#include "scenarios/invariants/internals/lanes.h"
#include "scenarios/runner/replay.h"
#include "sm/plan/multicast_trees.h"

namespace weft::cli {
namespace {

// One host of each switch is enough to draw the whole tree.
std::vector<sm::GroupMembers::Member> OneHostOfEachSwitch(const sm::Subnet& subnet) {
  std::vector<sm::GroupMembers::Member> members;
  std::set<sm::NodeIndex> switches;
  for (const sm::PortRef end : subnet.EndPorts()) {
    const sm::Port& port = subnet.port(end);
    if (port.peer && switches.insert(port.peer->node).second) members.push_back({port.guid});
  }
  return members;
}

}  // namespace

SimulatedSubnet::SimulatedSubnet(fabric::Topology topology, NodeId sm_node, Duration sweep_interval)
    : sweep_interval_(sweep_interval),
      fabric_(queue_, std::move(topology), scenarios::kDefaultSeed),
      host_(fabric_, sm_node) {
  for (const fabric::PortRef end : fabric_.topology().EndPorts()) {
    if (end.port == 0) switches_.try_emplace(fabric_.topology().node(end.node).guid, end.node);
  }
}

absl::StatusOr<std::unique_ptr<SimulatedSubnet>> SimulatedSubnet::BringUp(
    fabric::Topology topology, fabric::PortRef sm_port, const sm::Options& options) {
  std::unique_ptr<SimulatedSubnet> subnet(
      new SimulatedSubnet(std::move(topology), sm_port.node, options.sweep_interval));
  const auto on_sweep = [&settled = subnet->settled_](const sm::Summary& sweep) {
    settled = sweep.settled;
  };
  WEFT_ASSIGN_OR_RETURN(subnet->sm_, sm::SubnetManager::Create(
                                         subnet->host_.env(), subnet->host_.transport(sm_port.port),
                                         options, on_sweep));
  while (!subnet->settled_ && subnet->queue_.RunNext()) {
  }
  return subnet;
}

Duration SimulatedSubnet::Settle() {
  // A second trap about the same change may start another sweep within this time.
  constexpr Duration kQuiet = std::chrono::seconds(2);
  const Time start = queue_.now();
  Time last_write = start;
  uint64_t revision = fabric_.revision();
  settled_ = false;
  // If all traps are lost, a timed sweep finds the change.
  while (queue_.RunNext(last_write + (settled_ ? kQuiet : 3 * sweep_interval_))) {
    if (std::exchange(revision, fabric_.revision()) != fabric_.revision())
      last_write = queue_.now();
  }
  return last_write - start;
}

fabric::RouteCheckOptions SimulatedSubnet::LanesAndTrees() const {
  constexpr int kGroups = 16;
  fabric::RouteCheckOptions options{.lane_of = scenarios::LanesOfPaths(fabric_, *sm_)};
  const sm::Subnet* subnet = sm_->subnet();
  if (subnet == nullptr) return options;
  sm::MulticastTrees trees(*subnet);
  sm::GroupMembers group{.members = OneHostOfEachSwitch(*subnet)};
  for (int number = 0; number < kGroups; ++number) {
    group.mlid = Lid(kFirstMulticastLid.value() + number);
    group.sl = number % subnet->lanes();
    options.group_lanes[group.mlid] = group.sl;
    for (const sm::PortRef exit : trees.ExitsOf(group)) {
      const NodeId node = switches_.at(subnet->node(exit.node).guid());
      options.multicast[group.mlid][node].push_back(exit.port);
    }
  }
  return options;
}

}  // namespace weft::cli
