// The virtual lanes that an SM's paths take, by the SL-to-VL maps that the switches really hold.
#pragma once

#include "fabric/checks/route_check.h"
#include "fabric/fabric.h"
#include "sm/subnet_manager.h"

namespace weft::scenarios {

// Returns a function for RouteCheckOptions::lane_of that also takes MLIDs, or null if all paths
// have one SL. Two SLs that share a VL on any cable between switches count as one lane. The
// function is valid until control returns to the event loop.
fabric::LaneOfRoute LanesOfPaths(const fabric::Fabric& fabric, const sm::SubnetManager& sm);

}  // namespace weft::scenarios
