#include "scenarios/invariants/subnet.h"

#include <algorithm>
#include <set>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "fabric/checks/route_check.h"
#include "scenarios/invariants/lanes.h"

namespace weft::scenarios {
namespace {

// What an SM on one port can manage.
struct Part {
  // The SM's own node does not answer, or is an adapter with no link.
  bool is_void() const {
    return end_ports.empty() || (end_ports[0].port != 0 && cabled_ports.empty());
  }

  std::vector<fabric::PortRef> end_ports;
  std::vector<fabric::PortRef> cabled_ports;  // Both ends of each cable between its nodes.
};

Part PartAround(const fabric::Fabric& fabric, fabric::PortRef origin,
                absl::Span<const NodeId> silenced) {
  const auto answers = [&](NodeId node) {
    return !fabric.muted(node) && !absl::c_linear_search(silenced, node);
  };
  Part part;
  if (!answers(origin.node)) return part;
  std::vector<bool> switch_seen(fabric.topology().nodes().size());
  switch_seen[origin.node.value()] = true;
  part.end_ports.push_back(origin);
  for (size_t next = 0; next < part.end_ports.size(); ++next) {
    const fabric::PortRef at = part.end_ports[next];
    const fabric::NodeSpec& spec = fabric.topology().node(at.node);
    const int last = spec.is_switch() ? spec.port_count() : at.port;
    for (int number = std::max<int>(at.port, 1); number <= last; ++number) {
      const fabric::PortRef exit{at.node, static_cast<PortNumber>(number)};
      const fabric::Port& port = fabric.port(exit);
      if (!port.link_up() || !answers(port.peer->node)) continue;
      part.cabled_ports.push_back(exit);
      const fabric::PortRef peer = *port.peer;
      if (!fabric.topology().node(peer.node).is_switch()) {
        // An adapter's port has one cable, so it is met once.
        if (peer != origin) part.end_ports.push_back(peer);
      } else if (!switch_seen[peer.node.value()]) {
        switch_seen[peer.node.value()] = true;
        part.end_ports.push_back({peer.node, 0});
      }
    }
  }
  return part;
}

std::vector<fabric::PortRef> MastersIn(const World& world, const Part& part) {
  std::vector<fabric::PortRef> masters;
  for (const auto& [port, sm] : world.sms()) {
    if (sm->state() == sm::State::kMaster && absl::c_linear_search(part.end_ports, port)) {
      masters.push_back(port);
    }
  }
  return masters;
}

std::string AddressProblem(const World& world, const Part& part) {
  std::set<Lid> master_lids;
  for (const fabric::PortRef master : MastersIn(world, part)) {
    master_lids.insert(world.fabric().port(master).lid());
  }
  std::vector<std::pair<Lid, fabric::PortRef>> by_lid;
  for (const fabric::PortRef ref : part.end_ports) {
    const fabric::Port& port = world.fabric().port(ref);
    if (!IsUnicast(port.lid())) return absl::StrCat(world.names().PortName(ref), " has no LID");
    if (!master_lids.contains(port.sm_lid())) {
      return absl::StrCat(world.names().PortName(ref), " takes LID ", port.sm_lid().value(),
                          " for its SM, but no master has it");
    }
    by_lid.emplace_back(port.lid(), ref);
  }
  std::sort(by_lid.begin(), by_lid.end());
  for (size_t i = 1; i < by_lid.size(); ++i) {
    if (!world.fabric().port(by_lid[i - 1].second).Holds(by_lid[i].first)) continue;
    return absl::StrCat(world.names().PortName(by_lid[i - 1].second), " and ",
                        world.names().PortName(by_lid[i].second), " both have LID ",
                        by_lid[i].first.value());
  }
  return "";
}

// `master` may be null.
fabric::RouteReport CheckPart(const World& world, const Part& part,
                              const sm::SubnetManager* master) {
  const fabric::Fabric& fabric = world.fabric();
  return fabric::CheckRoutes(
      fabric.Snapshot(), fabric.forwarding_tables(),
      {.end_ports = part.end_ports,
       .management_routes_hold_credits = true,
       .lane_of = master != nullptr ? LanesOfPaths(fabric, *master) : nullptr});
}

// A credit loop is a problem only if `promiser`, an SM that promises none, is given.
std::string PartProblem(const World& world, const Part& part,
                        const sm::SubnetManager* promiser = nullptr) {
  const fabric::Fabric& fabric = world.fabric();
  for (const fabric::PortRef port : part.cabled_ports) {
    if (fabric.port(port).state() != mad::PortState::kActive) {
      return absl::StrCat(world.names().PortName(port), " is not Active");
    }
  }
  if (std::string problem = AddressProblem(world, part); !problem.empty()) return problem;

  const fabric::RouteReport routes = CheckPart(world, part, promiser);
  for (const auto* findings :
       {&routes.forwarding_loops, &routes.host_pairs.examples, &routes.switch_pairs.examples}) {
    if (!findings->empty()) return findings->front();
  }
  if (promiser == nullptr || routes.credit_loops.empty()) return "";
  return absl::StrCat(promiser->summary().routing,
                      " promises no credit loop, but there is one: ", routes.credit_loops.front());
}

// What a master must have seen to, beyond bringing its ports up.
std::string OfficeProblem(const World& world, const Part& part, fabric::PortRef master) {
  const fabric::Fabric& fabric = world.fabric();
  const sm::Options& ours = world.sm_options(master);
  for (const fabric::PortRef port : part.end_ports) {
    if (fabric.awaits_repress(port)) {
      return absl::StrCat(world.names().PortName(port), " still repeats a trap");
    }
    const auto other = world.sms().find(port);
    if (other == world.sms().end() || other->second->state() != sm::State::kStandby) continue;
    const sm::Options& theirs = world.sm_options(port);
    if (theirs.sm_key == ours.sm_key && theirs.m_key == ours.m_key &&
        std::pair(theirs.priority, fabric.port(master).guid) >
            std::pair(ours.priority, fabric.port(port).guid)) {
      return absl::StrCat("the standby on ", world.names().PortName(port), " outranks the master");
    }
  }
  return "";
}

}  // namespace

std::string WhySubnetIsNotUp(const World& world, absl::Span<const NodeId> silenced) {
  std::string why_none = "no SM is master";
  bool one_is_up = false;
  for (const auto& [port, sm] : world.sms()) {
    if (sm->state() != sm::State::kMaster) continue;
    const Part part = PartAround(world.fabric(), port, silenced);
    if (part.is_void()) {
      why_none = absl::StrCat("the master on ", world.names().PortName(port), " can reach nothing");
      continue;
    }
    if (std::string problem = PartProblem(world, part); !problem.empty()) return problem;
    one_is_up = true;
  }
  return one_is_up ? "" : why_none;
}

std::string WhyFabricHasNotConverged(const World& world) {
  for (const auto& [port, sm] : world.sms()) {
    if (sm->state() == sm::State::kStopped) continue;
    const Part part = PartAround(world.fabric(), port, {});
    if (part.is_void()) continue;
    const std::vector<fabric::PortRef> masters = MastersIn(world, part);
    if (masters.empty()) {
      return absl::StrCat("the subnet of ", world.names().PortName(port), " has no master");
    }
    if (masters.size() > 1) {
      return absl::StrCat(world.names().PortName(masters[0]), " and ",
                          world.names().PortName(masters[1]), " are both master of one subnet");
    }
    if (masters[0] != port) continue;
    const sm::SubnetManager* promiser = sm->summary().deadlock_free ? sm.get() : nullptr;
    if (std::string problem = PartProblem(world, part, promiser); !problem.empty()) return problem;
    if (std::string problem = OfficeProblem(world, part, port); !problem.empty()) return problem;
  }
  return "";
}

std::vector<fabric::RouteReport> JudgeRoutes(const World& world) {
  std::vector<fabric::RouteReport> reports;
  std::set<fabric::PortRef> judged;
  for (const fabric::PortRef origin : world.fabric().topology().EndPorts()) {
    if (judged.contains(origin)) continue;
    const Part part = PartAround(world.fabric(), origin, {});
    if (part.is_void()) continue;
    judged.insert(part.end_ports.begin(), part.end_ports.end());
    const std::vector<fabric::PortRef> masters = MastersIn(world, part);
    reports.push_back(
        CheckPart(world, part, masters.empty() ? nullptr : world.sms().at(masters[0]).get()));
  }
  return reports;
}

}  // namespace weft::scenarios
