// Variations on a user's scenario: its actions are the workload, and only the invariants judge.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "scenarios/runner/plan.h"

namespace weft::scenarios {

// `plan` with every call, fault and wait made optional.
// Its fabric's path is absolute, so that a finding can be written anywhere.
absl::StatusOr<Plan> AsWorkload(const Plan& plan);

// `workload` with `deviations`, statements of faults, before its first action.
absl::StatusOr<Plan> WithDeviations(const Plan& workload,
                                    const std::vector<std::string>& deviations);

// `workload` with the faults that `seed` chooses between its lines.
absl::StatusOr<Plan> WithRandomFaults(const Plan& workload, uint64_t seed);

}  // namespace weft::scenarios
