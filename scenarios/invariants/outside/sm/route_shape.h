// What docs/routing.md promises of the routes of the engines that take shortest paths.
#pragma once

#include <string>

#include "scenarios/invariants/outside/sm/settled_subnet.h"

namespace weft::scenarios::reference {

// Whether the master has promised shortest paths over all cables, on a fabric that is small enough
// to check at each settling.
bool OwesShortestRoutes(const SettledSubnet& subnet);

// Each entry leads one hop nearer. Under `minhop` and among equal links, the LIDs of one port take
// different ways, and first routes share the ports evenly. Returns the first exception, or "".
std::string RouteShapeProblem(const SettledSubnet& subnet);

}  // namespace weft::scenarios::reference
