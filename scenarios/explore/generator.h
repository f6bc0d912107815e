// Makes up a whole scenario from a seed: a fabric, SMs, a workload and faults. It expects nothing;
// the invariants judge.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "scenarios/plan.h"

namespace weft::scenarios {

// The plan that has only the `fabric` line for a FABRIC of the command line. It needs a cabled
// host.
absl::StatusOr<Plan> PlanOfFabric(const std::string& fabric);

// On `fabric`, a result of PlanOfFabric; or if that is null, on a small one that the seed chooses.
absl::StatusOr<Plan> GenerateScenario(uint64_t seed, const Plan* fabric);

}  // namespace weft::scenarios
