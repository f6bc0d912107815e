// Loads the scenarios that `weft run` is given.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "scenarios/runner/plan.h"

namespace weft::cli {

struct Job {
  scenarios::Plan plan;
  uint64_t seed;
};

// Each path is a scenario, a trace, a folder or a name in the library. The error has the first
// mistake of each file.
absl::StatusOr<std::vector<Job>> LoadJobs(const std::vector<std::string>& paths,
                                          std::optional<uint64_t> seed);

}  // namespace weft::cli
