// How well tables carry permutations, which the load of the busiest link does not show.
#pragma once

#include <cstddef>

#include "fabric/topology/forwarding_tables.h"
#include "fabric/topology/topology.h"

namespace weft::fabric {

struct ShiftBandwidth {
  double share = 0;         // 1 if no two flows meet on a link between switches.
  size_t shifts = 0;        // Those that were measured.
  bool is_sampled = false;  // There are more shifts than that.
};

// In shift k, host i sends to host i + k, in the order of their switches' GUIDs and ports. A flow's
// share is 1 over the flows on its busiest link, and the result is the mean over flows and shifts.
// All links count as equally fast. Beyond 2,048 hosts, only a sample of the shifts is measured.
ShiftBandwidth MeasureShiftBandwidth(const Topology& topology, const ForwardingTables& tables);

}  // namespace weft::fabric
