// What a trace says of a run before its events.
#pragma once

#include <cstdint>

#include "fabric/topology/topology.h"
#include "traces/file/trace.h"

namespace weft::scenarios {

// With the fabric, and no scenario.
traces::TraceHeader HeaderOf(const fabric::Topology& topology, uint64_t seed);

}  // namespace weft::scenarios
