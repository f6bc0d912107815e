// The flags of `weft run` that are about a scenario's programs.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "cli/run/jobs.h"
#include "cli/run/run_command.h"

namespace weft::cli {

// Checks --keep and --gdb against the jobs.
absl::StatusOr<scenarios::ProgramOptions> ReadProgramOptions(const RunFlags& flags,
                                                             const std::vector<Job>& jobs);

}  // namespace weft::cli
