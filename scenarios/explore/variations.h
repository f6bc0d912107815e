// Variations on a user's scenario. Its lines up to the first `restore` are the workload, among
// which faults are placed. The lines after it keep their force.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "scenarios/explore/rehearsal.h"
#include "scenarios/runner/plan.h"

namespace weft::scenarios {

// Returns `plan` with the paths of its files made absolute, so that it can be saved in any folder.
absl::StatusOr<Plan> WithAbsolutePaths(const Plan& plan);

// Returns the number of the line that has the first `restore`.
std::optional<uint32_t> LineOfRestore(const Plan& plan);

// Returns `plan` with absolute paths, and with every call, fault and wait before its `restore` made
// optional.
absl::StatusOr<Plan> AsWorkload(const Plan& plan);

// Runs `workload` in this process. Each line before its `restore` is a stretch, under its number.
Rehearsal Rehearse(const Plan& workload);

// The comment of each line that the two functions below add.
inline constexpr absl::string_view kAddedLine = "# added";

// Returns `workload` with `deviations`, as a Verdict lists them.
absl::StatusOr<Plan> WithDeviations(const Plan& workload,
                                    const std::vector<std::string>& deviations);

// Returns `workload` with the faults that `seed` chooses between its lines.
absl::StatusOr<Plan> WithRandomFaults(const Plan& workload, const Rehearsal& rehearsal,
                                      uint64_t seed);

}  // namespace weft::scenarios
