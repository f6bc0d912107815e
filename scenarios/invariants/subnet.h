// Whether subnets are up, judged from the model's true state. Of an SM, only its own state is
// asked.
#pragma once

#include <string>
#include <vector>

#include "absl/types/span.h"
#include "fabric/checks/route_check.h"
#include "scenarios/world/world.h"

namespace weft::scenarios {

// Empty if an SM is master, every port that a master can manage is Active and knows a master, and
// those ports all reach each other. No SM can manage a muted or `silenced` node, or what lies
// behind.
std::string WhySubnetIsNotUp(const World& world, absl::Span<const NodeId> silenced);

// Empty if each connected part that has a running SM is up under exactly one master, the best, with
// no trap left unrepressed and no credit loop if its routing engine promises none.
std::string WhyFabricHasNotConverged(const World& world);

// A report for each connected part of the fabric, on the lanes of its master's paths.
std::vector<fabric::RouteReport> JudgeRoutes(const World& world);

}  // namespace weft::scenarios
