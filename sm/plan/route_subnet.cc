#include "sm/plan/route_subnet.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "mad/support/check.h"
#include "mad/support/status_macros.h"
#include "sm/plan/qos_tables.h"

namespace weft::sm {
namespace {

void AddDestinations(const Port& end, PortNumber exit, routing::Switch& to) {
  if (!IsUnicast(end.lid)) return;
  for (int offset = 0; offset < end.lid_count(); ++offset) {
    to.destinations.push_back({Lid(end.lid.value() + offset), exit, end.guid});
  }
}

// `switch_indices` is by node.
routing::Switch MakeGraphSwitch(const Subnet& subnet, NodeIndex index,
                                const std::vector<routing::SwitchIndex>& switch_indices) {
  const Node& node = subnet.node(index);
  routing::Switch result{.guid = node.guid()};
  result.links.reserve(node.port_count());
  AddDestinations(node.ports[0], 0, result);
  for (PortNumber port = 1; port <= node.port_count(); ++port) {
    const std::optional<PortRef> peer = node.ports[port].peer;
    if (!peer || peer->node == index || node.ports[port].avoid_in_routing) continue;
    if (!subnet.node(peer->node).is_switch()) {
      AddDestinations(subnet.port(*peer), port, result);
    } else if (subnet.node(peer->node).ports[0].known) {
      result.links.push_back({port, switch_indices[peer->node], peer->port});
    }
  }
  return result;
}

// The data VLs that all cables between switches can have. Those of hosts are in no credit loop.
int CommonLanes(const Subnet& subnet, const Options& options, absl::Span<const NodeIndex> switches,
                const routing::Graph& graph) {
  int code = options.max_operational_vls;
  for (size_t i = 0; i < switches.size(); ++i) {
    for (const routing::Link& link : graph.switches[i].links) {
      const Port& port = subnet.port({switches[i], link.port});
      code = std::min<int>(code, port.info.Get(mad::kPortInfo.vl_cap));
    }
  }
  return DataVlsOf(static_cast<uint8_t>(code));
}

bool HasNewCable(const routing::Graph& graph, const routing::Switch& now, const Subnet& previous,
                 const Node& before) {
  return std::ranges::any_of(now.links, [&](const routing::Link& link) {
    if (link.port > before.port_count()) return true;
    const std::optional<PortRef>& peer = before.ports[link.port].peer;
    return !peer || before.ports[link.port].avoid_in_routing ||
           previous.node(peer->node).guid() != graph.switches[link.peer].guid;
  });
}

void AddPreviousTables(const Subnet& previous, routing::Graph& graph) {
  for (routing::Switch& now : graph.switches) {
    const std::optional<NodeIndex> old = previous.FindNode(now.guid);
    if (!old) continue;
    now.previous_table = previous.node(*old).forwarding_table;
    graph.has_new_cables |= HasNewCable(graph, now, previous, previous.node(*old));
  }
}

// SL n travels on VL n.
std::vector<uint8_t> ServiceLevels(const routing::Graph& graph, absl::Span<const uint8_t> lanes) {
  std::vector<uint8_t> levels(graph.top_lid.value() + 1);
  for (size_t target = 0; target < lanes.size(); ++target) {
    for (const routing::Destination& destination : graph.switches[target].destinations) {
      levels[destination.lid.value()] = lanes[target];
    }
  }
  return levels;
}

}  // namespace

absl::StatusOr<RoutingOutcome> RouteSubnet(const routing::Engine& engine, const Options& options,
                                           const Subnet* previous, Subnet& subnet) {
  const std::vector<NodeIndex> switches = subnet.Switches();
  std::vector<routing::SwitchIndex> switch_indices(subnet.nodes().size());
  for (routing::SwitchIndex i = 0; i < switches.size(); ++i) switch_indices[switches[i]] = i;

  routing::Graph graph{.top_lid = subnet.top_lid()};
  graph.switches.reserve(switches.size());
  for (const NodeIndex index : switches) {
    graph.switches.push_back(MakeGraphSwitch(subnet, index, switch_indices));
  }
  graph.lanes = CommonLanes(subnet, options, switches, graph);
  if (previous != nullptr) AddPreviousTables(*previous, graph);

  WEFT_ASSIGN_OR_RETURN(routing::Routes routes, engine.Route(graph));
  WEFT_CHECK(routes.tables.size() == switches.size(), "an engine routes every switch");
  for (size_t i = 0; i < switches.size(); ++i) {
    Node& node = subnet.node(switches[i]);
    node.forwarding_table = std::move(routes.tables[i]);
    node.service_levels.clear();
    if (routes.lanes > 1) node.service_levels = ServiceLevels(graph, routes.pair_lanes[i]);
  }
  return RoutingOutcome{std::move(routes.engine), std::move(routes.reason), routes.deadlock_free,
                        routes.lanes};
}

}  // namespace weft::sm
