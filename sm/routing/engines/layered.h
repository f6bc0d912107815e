// The engines that take shortest paths, and then part them into lanes that have no credit loop.
// Both fail with FAILED_PRECONDITION if that takes more lanes than the graph has.
#pragma once

#include "sm/routing/engine.h"

namespace weft::sm::routing {

// Balances the load over the whole fabric. If those routes do not fit the lanes, it takes the more
// regular ones of RouteDimensionOrder. On a fat tree it takes RouteFatTree's, which are as good and
// need one lane.
absl::StatusOr<Routes> RouteDfsssp(const Graph& graph);

// Takes the lowest port that leads nearer, or a cable parallel to it. That is dimension order where
// ports are cabled by dimension: one lane does for a mesh or hypercube.
absl::StatusOr<Routes> RouteDimensionOrder(const Graph& graph);

}  // namespace weft::sm::routing
