// The orders of switches that up/down routing rests on.
//
// A route that never climbs after it has descended can close no credit loop. If every switch but
// one has a neighbour above it, such a route joins every two switches. All rankings here are of
// that kind, in each connected part of the graph.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "sm/routing/channels.h"

namespace weft::sm::routing {

// By switch: its place from the top. No two are equal.
using Ranking = std::vector<uint32_t>;

// By switch: its height in a tree, in which leaves have 0.
using Levels = std::vector<uint32_t>;

// Lowest GUID first, an order that failures and the course of discovery do not change.
std::vector<SwitchIndex> SwitchesByGuid(const Graph& graph);

// Counts up from the switches that hold the hosts. FAILED_PRECONDITION says why this is no tree.
absl::StatusOr<Levels> FindTreeLevels(const Graph& graph, const Channels& channels);

// Counts down from `roots`. FAILED_PRECONDITION if the graph has none of them.
absl::StatusOr<Levels> LevelsBelow(absl::Span<const Guid> roots, const Graph& graph,
                                   const Channels& channels);

// By distance from `root`, and then by place in `by_guid`.
Ranking RankByDistance(const Channels& channels, absl::Span<const SwitchIndex> by_guid,
                       SwitchIndex root);

// From `root` on, always the switch with the most cables to those already ranked. On a torus this
// keeps routes from crowding round the root.
Ranking RankByAdjacency(const Channels& channels, absl::Span<const SwitchIndex> by_guid,
                        SwitchIndex root);

// By level, highest first, except that `pivot` and its ancestors stand on top, upside down. Ranked
// by level alone, a tree's top switches could not reach each other, nor could two leaves that have
// lost their common ancestors. Now they can, through the pivot, and the tree's own paths stay
// legal.
Ranking RankTree(const Channels& channels, const Levels& levels, SwitchIndex pivot);

}  // namespace weft::sm::routing
