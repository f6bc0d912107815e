// `auto` and `ftree` promise the best routes on a whole fat tree.
#pragma once

#include <optional>
#include <string>

#include "scenarios/invariants/outside/sm/settled_subnet.h"

namespace weft::scenarios::reference {

// Nothing unless these are the first routes of such an engine, on a small fat tree with equal
// cables in which every leaf has one way up to each top switch. Otherwise returns how they fall
// short, or "".
std::optional<std::string> FatTreeProblem(const SettledSubnet& subnet);

}  // namespace weft::scenarios::reference
