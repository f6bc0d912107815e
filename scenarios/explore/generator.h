// Makes up a whole scenario from a seed: a fabric, SMs, a workload and faults. It expects nothing;
// the invariants judge.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "scenarios/runner/plan.h"

namespace weft::scenarios {

// On `fabric`, a result of Plan::OfFabric; or if that is null, on a small one that the seed
// chooses.
absl::StatusOr<Plan> GenerateScenario(uint64_t seed, const Plan* fabric);

}  // namespace weft::scenarios
