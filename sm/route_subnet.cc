#include "sm/route_subnet.h"

#include <optional>
#include <utility>
#include <vector>

#include "mad/support/check.h"
#include "mad/support/status_macros.h"

namespace weft::sm {
namespace {

// `switch_indices` is by node.
routing::Switch MakeGraphSwitch(const Subnet& subnet, NodeIndex index,
                                const std::vector<routing::SwitchIndex>& switch_indices) {
  const Node& node = subnet.node(index);
  routing::Switch result{.guid = node.guid()};
  result.destinations.push_back({node.ports[0].lid, 0, node.ports[0].guid});
  for (PortNumber port = 1; port <= node.port_count(); ++port) {
    const std::optional<PortRef> peer = node.ports[port].peer;
    if (!peer || peer->node == index) continue;
    if (subnet.node(peer->node).is_switch()) {
      result.links.push_back({port, switch_indices[peer->node], peer->port});
    } else {
      result.destinations.push_back({subnet.port(*peer).lid, port, subnet.port(*peer).guid});
    }
  }
  return result;
}

}  // namespace

absl::StatusOr<RoutingOutcome> RouteSubnet(const routing::Engine& engine, const Subnet* previous,
                                           Subnet& subnet) {
  const std::vector<NodeIndex> switches = subnet.Switches();
  std::vector<routing::SwitchIndex> switch_indices(subnet.nodes().size());
  for (routing::SwitchIndex i = 0; i < switches.size(); ++i) switch_indices[switches[i]] = i;

  routing::Graph graph{.top_lid = subnet.top_lid()};
  graph.switches.reserve(switches.size());
  for (const NodeIndex index : switches) {
    routing::Switch& added =
        graph.switches.emplace_back(MakeGraphSwitch(subnet, index, switch_indices));
    if (previous == nullptr) continue;
    if (const std::optional<NodeIndex> old = previous->FindNode(added.guid)) {
      added.previous_table = previous->node(*old).forwarding_table;
    }
  }

  WEFT_ASSIGN_OR_RETURN(routing::Routes routes, engine.Route(graph));
  WEFT_CHECK(routes.tables.size() == switches.size(), "an engine routes every switch");
  for (size_t i = 0; i < switches.size(); ++i) {
    subnet.node(switches[i]).forwarding_table = std::move(routes.tables[i]);
  }
  return RoutingOutcome{std::move(routes.engine), routes.lanes};
}

}  // namespace weft::sm
