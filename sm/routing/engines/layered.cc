#include "sm/routing/engines/layered.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sm/routing/balancer.h"
#include "sm/routing/engines/lane_dependencies.h"
#include "sm/routing/engines/up_down.h"
#include "sm/routing/next_hops.h"

namespace weft::sm::routing {
namespace {

// It has a root in each connected part of the graph.
struct SpanningTree {
  Uplinks uplinks;
  std::vector<uint32_t> depths;  // By switch.
  std::vector<Turn> turns;       // All that packets make which flood it from any switch.
};

SpanningTree GrowSpanningTree(const Channels& channels, SwitchIndex root) {
  const size_t count = channels.switch_count();
  SpanningTree tree{.uplinks = Uplinks(count), .depths = std::vector<uint32_t>(count, UINT32_MAX)};
  std::vector<std::vector<ChannelId>> exits(count);
  NextHops hops(channels, /*ranking=*/{});
  std::vector<ChannelId> buffer;
  const auto span_part_of = [&](SwitchIndex top) {
    tree.depths[top] = 0;
    hops.Aim(top);
    for (const SwitchIndex at : hops.senders()) {
      // With the lowest port, the tree fits the routes of `dor` on a mesh or a hypercube.
      const ChannelId id = std::ranges::min(channels.Fastest(hops.choices(at), buffer));
      tree.uplinks[at] = {channels[id].port};
      tree.depths[at] = tree.depths[channels[id].to] + 1;
      exits[at].push_back(id);
      exits[channels[id].to].push_back(channels[id].reverse);
    }
  };
  span_part_of(root);
  for (SwitchIndex at = 0; at < count; ++at) {
    if (tree.depths[at] == UINT32_MAX) span_part_of(at);
    for (const ChannelId back : exits[at]) {
      for (const ChannelId out : exits[at]) {
        if (out != back) tree.turns.emplace_back(channels[back].reverse, out);
      }
    }
  }
  return tree;
}

// Gives each pair of switches the first lane in which its routes close no cycle. A multicast group
// may ask for any SL, so each lane first takes the turns of one spanning tree.
class LaneAssigner {
 public:
  LaneAssigner(const Graph& graph, const Channels& channels, RouteMatrix& matrix)
      : graph_(graph),
        channels_(channels),
        matrix_(matrix),
        distances_from_roots_(channels.switch_count(), UINT32_MAX) {}

  absl::StatusOr<Routes> Assign() && {
    const size_t count = graph_.switches.size();
    std::vector<std::vector<uint8_t>> pair_lanes(count, std::vector<uint8_t>(count));
    TryAddLane();  // With no turns yet, it succeeds unless there is no switch.
    // Pairs that both have hosts go first, and so get the lowest lanes.
    for (const bool between_hosts : {true, false}) {
      for (SwitchIndex a = 0; a < count; ++a) {
        for (SwitchIndex b = 0; b < a; ++b) {
          if ((channels_.hosts(a) != 0 && channels_.hosts(b) != 0) != between_hosts) continue;
          const std::optional<uint8_t> lane = Place(a, b);
          if (!lane) {
            return absl::FailedPreconditionError(absl::StrCat(
                "its routes have a credit loop on the ", graph_.lanes, " lane(s) that there are"));
          }
          pair_lanes[a][b] = pair_lanes[b][a] = *lane;
        }
      }
    }
    Routes routes{
        .tables = matrix_.Tables(), .deadlock_free = true, .multicast_uplinks = std::move(trees_)};
    if (lanes_.size() > 1) {
      routes.lanes = static_cast<int>(lanes_.size());
      routes.pair_lanes = std::move(pair_lanes);
    }
    return routes;
  }

 private:
  std::optional<uint8_t> Place(SwitchIndex a, SwitchIndex b) {
    turns_.clear();
    CollectTurns(a, b);
    CollectTurns(b, a);
    for (size_t lane = 0; lane < lanes_.size(); ++lane) {
      if (lanes_[lane].TryAdd(turns_)) return lane;
    }
    if (std::ssize(lanes_) == graph_.lanes || !TryAddLane()) return std::nullopt;
    return lanes_.size() - 1;
  }

  // Adds a lane whose tree leaves room for `turns_`. A route that closes a cycle with a tree passes
  // far from its root, so the roots that are farthest from the earlier ones are tried first.
  bool TryAddLane() {
    constexpr size_t kMostRoots = 64;
    std::vector<SwitchIndex> roots(channels_.switch_count());
    std::iota(roots.begin(), roots.end(), 0);
    std::ranges::stable_sort(roots, std::greater(),
                             [&](SwitchIndex at) { return distances_from_roots_[at]; });
    roots.resize(std::min(roots.size(), kMostRoots));
    for (const SwitchIndex root : roots) {
      SpanningTree tree = GrowSpanningTree(channels_, root);
      LaneDependencies lane(channels_.size());
      if (!lane.TryAdd(tree.turns) || !lane.TryAdd(turns_)) continue;
      lanes_.push_back(std::move(lane));
      trees_.push_back(std::move(tree.uplinks));
      for (SwitchIndex at = 0; at < tree.depths.size(); ++at) {
        distances_from_roots_[at] = std::min(distances_from_roots_[at], tree.depths[at]);
      }
      return true;
    }
    return false;
  }

  void CollectTurns(SwitchIndex source, SwitchIndex target) {
    for (const Destination& destination : graph_.switches[target].destinations) {
      const LidRoutes routes = matrix_[destination.lid];
      if (!routes.Has(source)) continue;
      for (ChannelId in = routes[source]; channels_[in].to != target; in = turns_.back().second) {
        turns_.emplace_back(in, routes[channels_[in].to]);
      }
    }
  }

  const Graph& graph_;
  const Channels& channels_;
  RouteMatrix& matrix_;
  std::vector<LaneDependencies> lanes_;
  std::vector<Uplinks> trees_;                  // By lane.
  std::vector<uint32_t> distances_from_roots_;  // By switch: to the nearest root of `trees_`.
  std::vector<Turn> turns_;
};

// Which way a route takes to the opposite point of a ring. By the lowest port, it and the route
// back go round the whole ring together, and so need more lanes.
enum class HalfwayRule : uint8_t { kLowestPort, kSameWayBack };

ChannelId FirstInPortOrder(const Channels& channels, const NextHops& hops, SwitchIndex at,
                           HalfwayRule rule) {
  const ChannelId lowest = std::ranges::min(hops.choices(at));
  if (rule == HalfwayRule::kLowestPort || at < hops.target()) return lowest;
  // In a ring, the port that leads the other way is the one by which a cable enters the next
  // switch.
  const PortNumber other_way = channels[channels[lowest].reverse].port;
  for (const ChannelId id : hops.choices(at)) {
    if (channels[id].port == other_way) return id;
  }
  return lowest;
}

absl::StatusOr<Routes> RouteByPortOrder(const Graph& graph, const Channels& channels,
                                        HalfwayRule rule) {
  NextHops hops(channels, /*ranking=*/{});
  RouteMatrix matrix(graph, channels);
  std::vector<ChannelId> parallel;
  std::vector<ChannelId> buffer;
  for (SwitchIndex target = 0; target < channels.switch_count(); ++target) {
    hops.Aim(target);
    for (const SwitchIndex at : hops.senders()) {
      const SwitchIndex next = channels[FirstInPortOrder(channels, hops, at, rule)].to;
      parallel.assign(hops.choices(at).begin(), hops.choices(at).end());
      std::erase_if(parallel, [&](ChannelId id) { return channels[id].to != next; });
      const absl::Span<const ChannelId> cables = channels.Fastest(parallel, buffer);
      for (const LidRange& port : channels.end_ports(target)) {
        const size_t turn = port.base.value() / port.count;
        for (int offset = 0; offset < port.count; ++offset) {
          matrix[Lid(port.base.value() + offset)].Set(at, cables[(turn + offset) % cables.size()]);
        }
      }
    }
  }
  return LaneAssigner(graph, channels, matrix).Assign();
}

}  // namespace

absl::StatusOr<Routes> RouteDfsssp(const Graph& graph) {
  if (absl::StatusOr<Routes> routes = RouteFatTree(graph, /*roots=*/{}); routes.ok()) return routes;
  const Channels channels(graph);
  BalancedRoutes balanced = Balance(graph, channels, /*ranking=*/{});
  absl::StatusOr<Routes> routes = LaneAssigner(graph, channels, balanced.matrix).Assign();
  if (routes.ok()) return routes;
  routes = RouteDimensionOrder(graph);
  if (routes.ok())
    routes->reason = "balanced routes need too many lanes, so these follow port order";
  return routes;
}

absl::StatusOr<Routes> RouteDimensionOrder(const Graph& graph) {
  const Channels channels(graph);
  absl::StatusOr<Routes> routes = RouteByPortOrder(graph, channels, HalfwayRule::kLowestPort);
  return routes.ok() ? routes : RouteByPortOrder(graph, channels, HalfwayRule::kSameWayBack);
}

}  // namespace weft::sm::routing
