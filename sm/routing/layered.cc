#include "sm/routing/layered.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "mad/support/check.h"
#include "sm/routing/balancer.h"
#include "sm/routing/lane_dependencies.h"
#include "sm/routing/next_hops.h"
#include "sm/routing/up_down.h"

namespace weft::sm::routing {
namespace {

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
    if (count != 0) AddLane();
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
    for (int lane = 0; lane < graph_.lanes; ++lane) {
      if (std::cmp_equal(lane, lanes_.size())) AddLane();
      if (lanes_[lane].TryAdd(turns_)) return lane;
    }
    return std::nullopt;
  }

  // A route that closes a cycle with one tree passes far from its root, so the next tree has its
  // root as far as can be from the earlier ones.
  void AddLane() {
    const auto farthest = std::ranges::max_element(distances_from_roots_);
    const auto root = static_cast<SwitchIndex>(farthest - distances_from_roots_.begin());
    Uplinks& tree = trees_.emplace_back(channels_.switch_count());
    std::vector<std::vector<ChannelId>> exits(channels_.switch_count());
    std::vector<uint32_t> depths(channels_.switch_count(), UINT32_MAX);
    NextHops hops(channels_, /*ranking=*/{});
    std::vector<ChannelId> buffer;
    const auto span_part_of = [&](SwitchIndex top) {
      depths[top] = 0;
      hops.Aim(top);
      for (const SwitchIndex at : hops.senders()) {
        // With the lowest port, the tree fits the routes of `dor` on a mesh or a hypercube.
        const ChannelId id = std::ranges::min(channels_.Fastest(hops.choices(at), buffer));
        tree[at] = {channels_[id].port};
        depths[at] = depths[channels_[id].to] + 1;
        exits[at].push_back(id);
        exits[channels_[id].to].push_back(channels_[id].reverse);
      }
    };
    span_part_of(root);
    std::vector<Turn> turns;
    for (SwitchIndex at = 0; at < depths.size(); ++at) {
      if (depths[at] == UINT32_MAX) span_part_of(at);
      distances_from_roots_[at] = std::min(distances_from_roots_[at], depths[at]);
      for (const ChannelId back : exits[at]) {
        for (const ChannelId out : exits[at]) {
          if (out != back) turns.emplace_back(channels_[back].reverse, out);
        }
      }
    }
    const bool is_acyclic = lanes_.emplace_back(channels_.size()).TryAdd(turns);
    WEFT_CHECK(is_acyclic, "the turns of a tree close no cycle");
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
  NextHops hops(channels, /*ranking=*/{});
  RouteMatrix matrix(graph, channels);
  std::vector<ChannelId> parallel;
  std::vector<ChannelId> buffer;
  for (SwitchIndex target = 0; target < channels.switch_count(); ++target) {
    hops.Aim(target);
    for (const SwitchIndex at : hops.senders()) {
      parallel.assign(hops.choices(at).begin(), hops.choices(at).end());
      const SwitchIndex next = channels[std::ranges::min(parallel)].to;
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

}  // namespace weft::sm::routing
