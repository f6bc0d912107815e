// Picks, among the routes that a ranking allows, those that keep the busiest link least loaded.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>

#include "sm/routing/ranking.h"
#include "sm/routing/route_matrix.h"

namespace weft::sm::routing {

struct BalancedRoutes {
  RouteMatrix matrix;
  uint64_t max_load = 0;   // Of the busiest channel, as Traffic counts it.
  bool optimal = false;    // No routes at all could have less.
  uint64_t displaced = 0;  // Previous entries that were no longer allowed.
  bool is_repair = false;  // It started from the previous tables.
};

// An empty `ranking` allows all shortest paths. Previous entries stay where they are allowed,
// except as the graph's `has_new_cables` and `has_slower_cables` say. The time is in proportion to
// the table entries, plus a bounded search. The result points to `graph` and `channels`.
BalancedRoutes Balance(const Graph& graph, const Channels& channels, const Ranking& ranking);

// The same, but it gives up a repair as soon as that displaces more than `most_displaced` entries.
std::optional<BalancedRoutes> BalanceWithin(uint64_t most_displaced, const Graph& graph,
                                            const Channels& channels, const Ranking& ranking);

// What the routes to a few of the switches come to. It serves to compare rankings.
struct RouteSample {
  friend std::strong_ordering operator<=>(const RouteSample&, const RouteSample&) = default;

  uint64_t displaced = 0;
  uint64_t max_load = 0;
};
RouteSample SampleRoutes(const Graph& graph, const Channels& channels, const Ranking& ranking);

}  // namespace weft::sm::routing
