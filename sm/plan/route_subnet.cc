#include "sm/plan/route_subnet.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "mad/support/check.h"
#include "mad/support/status_macros.h"
#include "mad/wire/link_rate.h"
#include "sm/plan/qos_tables.h"
#include "sm/routing/engines/up_down.h"

namespace weft::sm {
namespace {

void AddDestinations(const Port& end, PortNumber exit, routing::Switch& to) {
  if (!IsUnicast(end.lid)) return;
  for (int offset = 0; offset < end.lid_count(); ++offset) {
    to.destinations.push_back({Lid(end.lid.value() + offset), exit, end.guid});
  }
}

// 0 if the port shows a rate that we do not know.
uint32_t DataMbpsOf(const Node& node, PortNumber port) {
  const std::optional<mad::LinkRate> rate = mad::LinkRate::Of(
      node.ports[port].info, node.ports[0].info.Get(mad::kPortInfo.capability_mask));
  return rate ? static_cast<uint32_t>(rate->data_bits_per_second() / 1'000'000) : 0;
}

// `switch_indices` is by node.
routing::Switch MakeGraphSwitch(const Subnet& subnet, NodeIndex index,
                                const std::vector<routing::SwitchIndex>& switch_indices) {
  const Node& node = subnet.node(index);
  routing::Switch result{.guid = node.guid(), .previous_table = node.forwarding_table};
  result.links.reserve(node.port_count());
  AddDestinations(node.ports[0], 0, result);
  for (PortNumber port = 1; port <= node.port_count(); ++port) {
    const std::optional<PortRef> peer = node.ports[port].peer;
    if (!peer || peer->node == index || node.ports[port].avoid_in_routing) continue;
    if (!subnet.node(peer->node).is_switch()) {
      AddDestinations(subnet.port(*peer), port, result);
    } else if (subnet.node(peer->node).ports[0].known) {
      result.links.push_back(
          {port, switch_indices[peer->node], peer->port, DataMbpsOf(node, port)});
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

std::vector<NodeIndex> SwitchesInGuidOrder(const Subnet& subnet) {
  std::vector<NodeIndex> switches = subnet.Switches();
  std::ranges::sort(switches, {}, [&](NodeIndex index) { return subnet.node(index).guid(); });
  return switches;
}

// Its switches are those of SwitchesInGuidOrder, and its previous tables point into `subnet`.
routing::Graph GraphOfSubnet(const Subnet& subnet, const Options& options) {
  const std::vector<NodeIndex> switches = SwitchesInGuidOrder(subnet);
  std::vector<routing::SwitchIndex> switch_indices(subnet.nodes().size());
  for (routing::SwitchIndex i = 0; i < switches.size(); ++i) switch_indices[switches[i]] = i;

  routing::Graph graph{.top_lid = subnet.top_lid()};
  graph.switches.reserve(switches.size());
  for (const NodeIndex index : switches) {
    graph.switches.push_back(MakeGraphSwitch(subnet, index, switch_indices));
  }
  graph.lanes = CommonLanes(subnet, options, switches, graph);
  return graph;
}

// Returns false, and marks nothing, if the graph has none of `compute_nodes`.
bool MarkComputeNodes(absl::Span<const Guid> compute_nodes, routing::Graph& graph) {
  const auto is_listed = [&](const routing::Destination& end) {
    return end.port != 0 && std::ranges::binary_search(compute_nodes, end.port_guid);
  };
  const auto has_one = [&](const routing::Switch& node) {
    return std::ranges::any_of(node.destinations, is_listed);
  };
  if (std::ranges::none_of(graph.switches, has_one)) return false;
  for (routing::Switch& node : graph.switches) {
    for (routing::Destination& end : node.destinations) end.is_compute_node = is_listed(end);
  }
  return true;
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

// By SL: the lane of `routes` whose multicast tree its groups take. With one lane, one entry does
// for all.
std::vector<size_t> TreesBySl(const Subnet& subnet, const Options& options,
                              const routing::Graph& graph, const routing::Routes& routes) {
  if (routes.multicast_uplinks.size() == 1 || graph.switches.empty()) return {0};
  const QosProfile profile = ProfileOf(subnet, {subnet.Switches().front(), 1}, options);
  const mad::SlToVlTable map = MakeSlToVlTable(profile, graph.lanes, routes.lanes);
  std::vector<size_t> trees(16);
  for (size_t sl = 0; sl < trees.size(); ++sl) {
    // A VL that carries no unicast may take any one tree.
    const size_t vl = mad::ReadBits(map.bytes.data(), sl * 4, 4);
    trees[sl] = vl < routes.multicast_uplinks.size() ? vl : 0;
  }
  return trees;
}

RoutingOutcome StoreRoutes(const Options& options, const routing::Graph& graph,
                           routing::Routes routes, Subnet& subnet) {
  const std::vector<NodeIndex> switches = SwitchesInGuidOrder(subnet);
  WEFT_CHECK(routes.tables.size() == switches.size(), "an engine routes every switch");
  std::vector<routing::Uplinks>& uplinks = routes.multicast_uplinks;
  if (uplinks.empty()) uplinks.push_back(routing::DefaultUplinks(graph));
  const std::vector<size_t> trees = TreesBySl(subnet, options, graph, routes);
  for (size_t i = 0; i < switches.size(); ++i) {
    Node& node = subnet.node(switches[i]);
    node.forwarding_table = std::move(routes.tables[i]);
    node.service_levels.clear();
    if (routes.lanes > 1) node.service_levels = ServiceLevels(graph, routes.pair_lanes[i]);
    node.multicast_uplinks.clear();
    for (const size_t tree : trees) node.multicast_uplinks.push_back(uplinks[tree][i]);
  }
  return {std::move(routes.engine), std::move(routes.reason), routes.deadlock_free, routes.lanes};
}

}  // namespace

Router::Policy Router::PolicyOf(const Options& options) {
  Policy policy{.engines = options.routing,
                .inputs = {options.root_guids, options.lfts, options.added_engines},
                .compute_nodes = options.compute_node_guids};
  std::ranges::sort(policy.compute_nodes);
  return policy;
}

absl::StatusOr<Router> Router::Create(const Options& options) {
  Policy policy = PolicyOf(options);
  WEFT_ASSIGN_OR_RETURN(auto engine, routing::MakeEngineList(policy.engines, policy.inputs));
  return Router(std::move(policy),
                {std::move(engine), routing::RouteKeeper::FirstTables::kKeepIfGood});
}

absl::Status Router::Reload(const Options& options) {
  Policy policy = PolicyOf(options);
  if (policy == policy_) return absl::OkStatus();
  WEFT_ASSIGN_OR_RETURN(auto engine, routing::MakeEngineList(policy.engines, policy.inputs));
  policy_ = std::move(policy);
  keeper_ = {std::move(engine), routing::RouteKeeper::FirstTables::kReplace};
  return absl::OkStatus();
}

absl::StatusOr<RoutingOutcome> Router::Route(const Options& options, const Subnet* previous,
                                             Subnet& subnet) {
  routing::Graph graph = GraphOfSubnet(subnet, options);
  const bool lists_absent_ports =
      !policy_.compute_nodes.empty() && !MarkComputeNodes(policy_.compute_nodes, graph);
  const routing::Graph before =
      previous != nullptr ? GraphOfSubnet(*previous, options) : routing::Graph();
  WEFT_ASSIGN_OR_RETURN(routing::Routes routes, keeper_.Route(graph, before));
  if (lists_absent_ports) {
    absl::StrAppend(&routes.reason, routes.reason.empty() ? "" : "; ",
                    "no port of cn_guid_file is present, so all hosts count as compute nodes");
  }
  return StoreRoutes(options, graph, std::move(routes), subnet);
}

}  // namespace weft::sm
