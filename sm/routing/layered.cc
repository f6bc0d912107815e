#include "sm/routing/layered.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sm/routing/balancer.h"
#include "sm/routing/lane_dependencies.h"
#include "sm/routing/next_hops.h"
#include "sm/routing/up_down.h"

namespace weft::sm::routing {
namespace {

// Gives each pair of switches the first lane in which its routes close no cycle.
class LaneAssigner {
 public:
  LaneAssigner(const Graph& graph, const Channels& channels, RouteMatrix& matrix)
      : graph_(graph), channels_(channels), matrix_(matrix) {}

  absl::StatusOr<Routes> Assign() && {
    const size_t count = graph_.switches.size();
    std::vector<std::vector<uint8_t>> pair_lanes(count, std::vector<uint8_t>(count));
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
    Routes routes{.tables = matrix_.Tables(), .deadlock_free = true};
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
      if (std::cmp_equal(lane, lanes_.size())) lanes_.emplace_back(channels_.size());
      if (lanes_[lane].TryAdd(turns_)) return lane;
    }
    return std::nullopt;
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
  for (SwitchIndex target = 0; target < channels.switch_count(); ++target) {
    hops.Aim(target);
    for (const SwitchIndex at : hops.senders()) {
      parallel.assign(hops.choices(at).begin(), hops.choices(at).end());
      const SwitchIndex next = channels[std::ranges::min(parallel)].to;
      std::erase_if(parallel, [&](ChannelId id) { return channels[id].to != next; });
      for (const LidRange& port : channels.end_ports(target)) {
        const size_t turn = port.base.value() / port.count;
        for (int offset = 0; offset < port.count; ++offset) {
          matrix[Lid(port.base.value() + offset)].Set(at,
                                                      parallel[(turn + offset) % parallel.size()]);
        }
      }
    }
  }
  return LaneAssigner(graph, channels, matrix).Assign();
}

}  // namespace weft::sm::routing
