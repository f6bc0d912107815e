// The actors that ask the SA for a scenario, one on each port that has a question.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "scenarios/world/sa_user.h"
#include "scenarios/world/world.h"

namespace weft::scenarios {

// It starts when it is first asked for, and is lost with its node's power. UNAVAILABLE while that
// is off.
absl::StatusOr<SaUser*> SaUserAt(World& world, fabric::PortRef port);

// Those that have started, in the order of their nodes.
std::vector<const SaUser*> AllSaUsers(const World& world);

}  // namespace weft::scenarios
