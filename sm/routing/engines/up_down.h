// The engines that need one lane only: no route climbs after it has descended (see ranking.h).
// They connect all LIDs, those of switches too. `roots` may be empty.
#pragma once

#include "sm/routing/engine.h"

namespace weft::sm::routing {

// Ranks by distance from a root. It takes any graph, and fails only if `roots` are all missing.
absl::StatusOr<Routes> RouteUpDown(const Graph& graph, absl::Span<const Guid> roots);

// Ranks by the levels of a fat tree, whole or damaged. FAILED_PRECONDITION for other graphs.
absl::StatusOr<Routes> RouteFatTree(const Graph& graph, absl::Span<const Guid> roots);

// RouteFatTree if it can, and else RouteUpDown.
Routes RouteAuto(const Graph& graph, absl::Span<const Guid> roots);

// The uplinks of the first ranking that RouteAuto tries, for engines that name none of their own.
Uplinks DefaultUplinks(const Graph& graph);

}  // namespace weft::sm::routing
