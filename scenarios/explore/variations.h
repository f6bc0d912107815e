// Variations on a user's scenario: its actions are the workload, and only the invariants judge.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "scenarios/runner/plan.h"

namespace weft::scenarios {

// Returns `plan` with the paths of its files made absolute, so that it can be saved in any folder.
absl::StatusOr<Plan> WithAbsolutePaths(const Plan& plan);

// Returns `plan` with absolute paths, and with every call, fault and wait made optional.
absl::StatusOr<Plan> AsWorkload(const Plan& plan);

// Returns `workload` with `deviations`, statements of faults, before its first action.
absl::StatusOr<Plan> WithDeviations(const Plan& workload,
                                    const std::vector<std::string>& deviations);

// Returns `workload` with the faults that `seed` chooses between its lines.
absl::StatusOr<Plan> WithRandomFaults(const Plan& workload, uint64_t seed);

}  // namespace weft::scenarios
