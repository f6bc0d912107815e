// Picks, among the routes that a ranking allows, those that keep the busiest link least loaded.
#pragma once

#include <cstdint>
#include <optional>

#include "sm/routing/ranking.h"
#include "sm/routing/route_matrix.h"

namespace weft::sm::routing {

struct BalancedRoutes {
  RouteMatrix matrix;
  uint32_t max_load = 0;   // The most routes between hosts' base LIDs on one channel.
  bool optimal = false;    // No routes at all could have less.
  uint64_t displaced = 0;  // Previous entries that were no longer allowed.
  bool is_repair = false;  // No previous entry that is still allowed has changed.
};

// An empty `ranking` allows all shortest paths. Previous entries stay where they are allowed,
// unless the graph has new cables. The time is in proportion to the table entries, plus a bounded
// search. The result points to `graph` and `channels`.
BalancedRoutes Balance(const Graph& graph, const Channels& channels, const Ranking& ranking);

// The same, but it gives up a repair as soon as that displaces more than `most_displaced` entries.
std::optional<BalancedRoutes> BalanceWithin(uint64_t most_displaced, const Graph& graph,
                                            const Channels& channels, const Ranking& ranking);

}  // namespace weft::sm::routing
