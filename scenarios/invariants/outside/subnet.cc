#include "scenarios/invariants/outside/subnet.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"

namespace weft::scenarios {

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

bool HasDuplicateGuids(const fabric::Fabric& fabric, const Part& part) {
  std::set<Guid> port_guids;
  return !std::ranges::all_of(part.end_ports, [&](fabric::PortRef port) {
    return port_guids.insert(fabric.port(port).guid).second;
  });
}

std::vector<fabric::PortRef> SmsIn(const Evidence& evidence, const Part& part) {
  std::vector<fabric::PortRef> sms = evidence.sms.ports();
  std::erase_if(sms,
                [&](fabric::PortRef sm) { return !absl::c_linear_search(part.end_ports, sm); });
  return sms;
}

std::vector<fabric::PortRef> MastersIn(const Evidence& evidence, const Part& part) {
  std::vector<fabric::PortRef> masters = SmsIn(evidence, part);
  std::erase_if(masters, [&](fabric::PortRef sm) { return !evidence.sms.IsMaster(sm); });
  return masters;
}

fabric::RouteReport CheckPart(const Evidence& evidence, const Part& part,
                              fabric::LaneOfRoute lane_of) {
  const fabric::Fabric& fabric = evidence.fabric();
  if (lane_of) return MonitorPart(evidence, part, std::move(lane_of), Cables::kActive)->report();
  std::optional<Evidence::CheckedRoutes>& last = evidence.checked_routes;
  if (!last || last->revision != fabric.revision() || last->end_ports != part.end_ports ||
      last->cabled_ports != part.cabled_ports) {
    last = {fabric.revision(), part.end_ports, part.cabled_ports,
            MonitorPart(evidence, part, nullptr, Cables::kActive)->report()};
  }
  return last->report;
}

std::unique_ptr<fabric::RouteMonitor> MonitorPart(const Evidence& evidence, const Part& part,
                                                  fabric::LaneOfRoute lane_of, Cables cables) {
  const fabric::Fabric& fabric = evidence.fabric();
  // Our SM promises routes between switches. Another owes them only if it runs on a switch itself,
  // and OpenSM's ftree engine leaves them out.
  const std::vector<fabric::PortRef> masters = MastersIn(evidence, part);
  const bool joins_switches = masters.empty() || absl::c_any_of(masters, [&](fabric::PortRef sm) {
                                return sm.port == 0 || evidence.sms.Find(sm)->reports_changes;
                              });
  fabric::RouteCheckOptions options{.end_ports = part.end_ports,
                                    .management_routes_hold_credits = true,
                                    .needs_routes_between_switches = joins_switches,
                                    .lane_of = std::move(lane_of)};
  for (const fabric::PortRef end : part.end_ports) {
    if (end.port != 0) continue;
    for (const Lid mlid : fabric.MulticastLids(end.node)) {
      options.multicast[mlid][end.node] = fabric.MulticastPorts(end.node, mlid);
      if (options.lane_of) options.group_lanes[mlid] = options.lane_of(end, mlid);
    }
  }
  // A cable carries data only while both of its ends are Active.
  fabric::Topology topology = fabric.Snapshot();
  for (const fabric::PortRef end : part.cabled_ports) {
    const fabric::PortRef far = *fabric.port(end).peer;
    if (cables == Cables::kUp || (fabric.port(end).state() == mad::PortState::kActive &&
                                  fabric.port(far).state() == mad::PortState::kActive)) {
      continue;
    }
    topology.Disconnect(end);
    options.inactive_ports.insert({end, far});
  }
  return std::make_unique<fabric::RouteMonitor>(std::move(topology), fabric.forwarding_tables(),
                                                std::move(options));
}

std::string PortStateProblem(const Evidence& evidence, const Part& part) {
  for (const fabric::PortRef port : part.cabled_ports) {
    if (evidence.fabric().port(port).state() != mad::PortState::kActive) {
      return absl::StrCat(evidence.NameOf(port), " is not Active");
    }
  }
  return "";
}

std::string AddressProblem(const Evidence& evidence, const Part& part) {
  std::set<Lid> master_lids;
  for (const fabric::PortRef master : MastersIn(evidence, part)) {
    master_lids.insert(evidence.fabric().port(master).lid());
  }
  std::vector<std::pair<Lid, fabric::PortRef>> by_lid;
  for (const fabric::PortRef ref : part.end_ports) {
    const fabric::Port& port = evidence.fabric().port(ref);
    if (!IsUnicast(port.lid())) return absl::StrCat(evidence.NameOf(ref), " has no LID");
    if (!master_lids.contains(port.sm_lid())) {
      return absl::StrCat(evidence.NameOf(ref), " takes LID ", port.sm_lid().value(),
                          " for its SM, but no master has it");
    }
    by_lid.emplace_back(port.lid(), ref);
  }
  std::sort(by_lid.begin(), by_lid.end());
  for (size_t i = 1; i < by_lid.size(); ++i) {
    if (!evidence.fabric().port(by_lid[i - 1].second).Holds(by_lid[i].first)) continue;
    return absl::StrCat(evidence.NameOf(by_lid[i - 1].second), " and ",
                        evidence.NameOf(by_lid[i].second), " both have LID ",
                        by_lid[i].first.value());
  }
  return "";
}

std::string RouteProblem(const fabric::RouteReport& routes) {
  for (const auto* findings :
       {&routes.forwarding_loops, &routes.host_pairs.examples, &routes.switch_pairs.examples}) {
    if (!findings->empty()) return findings->front();
  }
  return "";
}

std::string WhySubnetIsNotUp(const Evidence& evidence, absl::Span<const NodeId> silenced) {
  std::string why_none = "no SM is master";
  bool one_is_up = false;
  for (const fabric::PortRef port : evidence.sms.ports()) {
    if (!evidence.sms.IsMaster(port)) continue;
    const Part part = PartAround(evidence.fabric(), port, silenced);
    if (part.is_void()) {
      why_none = absl::StrCat("the master on ", evidence.NameOf(port), " can reach nothing");
      continue;
    }
    std::string problem = PortStateProblem(evidence, part);
    if (problem.empty()) problem = AddressProblem(evidence, part);
    if (problem.empty()) problem = RouteProblem(CheckPart(evidence, part));
    if (!problem.empty()) return problem;
    one_is_up = true;
  }
  return one_is_up ? "" : why_none;
}

}  // namespace weft::scenarios
