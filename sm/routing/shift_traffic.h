// A measure by which two sets of routes for one graph can be compared.
#pragma once

#include <cstdint>

#include "sm/routing/engine.h"

namespace weft::sm::routing {

inline constexpr uint64_t kFullBandwidth = uint64_t{1} << 30;

// A flow's mean share of the fastest link when each compute node sends to the k-th after it, over a
// sample of the shifts k. It is kFullBandwidth if no flow shares a link or meets a slow one. A flow
// that does not arrive has no share.
uint64_t EstimateShiftBandwidth(const Graph& graph, const Routes& routes);

}  // namespace weft::sm::routing
