#include "sm/routing/engines/up_down.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "mad/support/status_macros.h"
#include "sm/routing/balancer.h"
#include "sm/routing/ranking.h"

namespace weft::sm::routing {
namespace {

// Where the top is decides which detours there are, so a small fabric tries several.
size_t AffordableRankings(const Graph& graph, size_t least) {
  constexpr size_t kEntriesInAll = 400'000;
  constexpr size_t kMost = 16;
  return std::clamp<size_t>(kEntriesInAll / (CountEntries(graph) + 1), least, kMost);
}

// Which channels lead up. A ranking has no other bearing on the routes.
std::vector<bool> Climbs(const Channels& channels, const Ranking& ranking) {
  std::vector<bool> climbs(channels.size());
  for (ChannelId id = 0; id < channels.size(); ++id) {
    climbs[id] = ranking[channels[id].to] < ranking[channels[id].from];
  }
  return climbs;
}

// A path in a tree of these climbs and then descends, as the unicast routes do.
Uplinks UplinksOf(const Channels& channels, const Ranking& ranking) {
  Uplinks uplinks(channels.switch_count());
  for (ChannelId id = 0; id < channels.size(); ++id) {
    const Channel& channel = channels[id];
    if (ranking[channel.to] < ranking[channel.from]) uplinks[channel.from].push_back(channel.port);
  }
  return uplinks;
}

// The best routes under `ranking(0)` to `ranking(count - 1)`. For a repair, those that change
// least.
Routes BestOf(const Graph& graph, const Channels& channels, size_t count,
              absl::FunctionRef<Ranking(size_t)> ranking) {
  const auto badness = [](const BalancedRoutes& routes) {
    return std::pair(routes.is_repair ? routes.displaced : 0, routes.max_load);
  };
  std::optional<BalancedRoutes> best;
  Ranking best_ranks;
  absl::flat_hash_set<std::vector<bool>> tried;
  for (size_t i = 0; i < count; ++i) {
    const Ranking ranks = ranking(i);
    if (!tried.insert(Climbs(channels, ranks)).second) continue;
    std::optional<BalancedRoutes> routes =
        BalanceWithin(best ? best->displaced : UINT64_MAX, graph, channels, ranks);
    if (!best || (routes && badness(*routes) < badness(*best))) {
      best = std::move(routes);
      best_ranks = ranks;
    }
    if (best->is_repair ? best->displaced == 0 : best->optimal) break;
  }
  Routes routes{.deadlock_free = true};
  if (!best) return routes;
  routes.tables = best->matrix.Tables();
  routes.multicast_uplinks = {UplinksOf(channels, best_ranks)};
  return routes;
}

Routes RouteByLevels(const Graph& graph, const Channels& channels, const Levels& levels) {
  const std::vector<SwitchIndex> by_guid = SwitchesByGuid(graph);
  std::vector<SwitchIndex> leaves = by_guid;
  std::erase_if(leaves, [&](SwitchIndex at) { return levels[at] != 0; });
  const size_t count = std::min(2 * leaves.size(), AffordableRankings(graph, 1));
  // Distance from a leaf makes up for levels that hosts in odd places have confused.
  return BestOf(graph, channels, count, [&](size_t i) {
    return i % 2 == 0 ? RankTree(channels, levels, leaves[i / 2])
                      : RankByDistance(channels, by_guid, leaves[i / 2]);
  });
}

Routes RouteByDistance(const Graph& graph, const Channels& channels) {
  const std::vector<SwitchIndex> by_guid = SwitchesByGuid(graph);
  // A root with no hosts would be a tree's top switch, and would bar routes across the others.
  std::vector<SwitchIndex> roots = by_guid;
  std::stable_partition(roots.begin(), roots.end(),
                        [&](SwitchIndex at) { return channels.hosts(at) != 0; });
  const size_t count = std::min(2 * roots.size(), AffordableRankings(graph, 2));
  // The root of the previous tables may have lost its hosts since.
  const auto has_table = [](const Switch& node) { return !node.previous_table.empty(); };
  const bool is_repair = !graph.has_new_cables && std::ranges::any_of(graph.switches, has_table);
  const auto ranking = [&](size_t i) {
    const SwitchIndex root = i < count ? roots[i / 2] : by_guid[(i - count) / 2];
    return (i % count % 2 == 0 ? RankByDistance : RankByAdjacency)(channels, by_guid, root);
  };
  const size_t candidates = is_repair ? 2 * count : count;
  if (!channels.is_large_mesh()) return BestOf(graph, channels, candidates, ranking);

  std::vector<RouteSample> samples;
  samples.reserve(candidates);
  for (size_t i = 0; i < candidates; ++i) {
    samples.push_back(SampleRoutes(graph, channels, ranking(i)));
  }
  const size_t best = std::ranges::min_element(samples) - samples.begin();
  return BestOf(graph, channels, 1, [&](size_t) { return ranking(best); });
}

absl::StatusOr<Levels> LevelsOf(const Graph& graph, const Channels& channels,
                                absl::Span<const Guid> roots) {
  return roots.empty() ? FindTreeLevels(graph, channels) : LevelsBelow(roots, graph, channels);
}

}  // namespace

absl::StatusOr<Routes> RouteUpDown(const Graph& graph, absl::Span<const Guid> roots) {
  return roots.empty() ? RouteByDistance(graph, Channels(graph)) : RouteFatTree(graph, roots);
}

absl::StatusOr<Routes> RouteFatTree(const Graph& graph, absl::Span<const Guid> roots) {
  const Channels channels(graph);
  WEFT_ASSIGN_OR_RETURN(const Levels levels, LevelsOf(graph, channels, roots));
  return RouteByLevels(graph, channels, levels);
}

Routes RouteAuto(const Graph& graph, absl::Span<const Guid> roots) {
  const Channels channels(graph);
  const absl::StatusOr<Levels> levels = LevelsOf(graph, channels, roots);
  if (!levels.ok()) {
    Routes routes = RouteByDistance(graph, channels);
    routes.engine = "updn";
    routes.reason = absl::StrCat(levels.status().message(), "; updn is deadlock-free on one lane");
    return routes;
  }
  Routes routes = RouteByLevels(graph, channels, *levels);
  routes.engine = "ftree";
  routes.reason = channels.size() == 0 ? "no cable joins two switches"
                                       : absl::StrCat("the switches form a tree of ",
                                                      std::ranges::max(*levels) + 1, " levels");
  return routes;
}

Uplinks DefaultUplinks(const Graph& graph) {
  if (graph.switches.empty()) return {};
  const Channels channels(graph);
  const std::vector<SwitchIndex> by_guid = SwitchesByGuid(graph);
  const absl::StatusOr<Levels> levels = FindTreeLevels(graph, channels);
  if (!levels.ok()) return UplinksOf(channels, RankByDistance(channels, by_guid, by_guid.front()));
  const SwitchIndex leaf = std::ranges::min(by_guid, {}, [&](auto at) { return (*levels)[at]; });
  return UplinksOf(channels, RankTree(channels, *levels, leaf));
}

}  // namespace weft::sm::routing
