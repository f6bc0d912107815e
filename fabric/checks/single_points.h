// The switches and cables that no other way can replace, found from the cabling alone.
#pragma once

#include <cstdint>
#include <vector>

#include "fabric/topology/topology.h"

namespace weft::fabric {

struct SinglePointOfFailure {
  PortRef place;  // One end of a cable between switches, or with port 0 a whole switch.
  // The hosts' ports that its loss leaves outside the largest part, but for a lost switch's own.
  uint64_t hosts = 0;
};

// Every host's port depends on its own cable and switch, so that is no finding. The one that cuts
// off the most comes first. It takes time in proportion to the cables.
std::vector<SinglePointOfFailure> FindSinglePointsOfFailure(const Topology& topology);

}  // namespace weft::fabric
