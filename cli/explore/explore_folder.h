// The output folder of `weft explore`: a scenario for each finding, and summary.json.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "cli/json.h"
#include "scenarios/explore/explorer.h"

namespace weft::cli {

// Returns the name of a finding's scenario within the folder.
std::string FindingFile(const std::string& cause);

// Returns what summary.json holds, and --json prints.
Json ToJson(const scenarios::Exploration& exploration);

// Creates `folder` if need be. Fails if it cannot be written, or if its summary.json is not ours.
absl::Status PrepareExplorationFolder(const std::string& folder);

// Refuses a `scenario` that an earlier search left in `folder`. The user may have edited it, and
// the same cause would be saved under the same name.
absl::Status CheckIsNoFindingIn(const std::string& folder, const std::string& scenario);

// Prepares the folder first.
absl::Status WriteExploration(const scenarios::Exploration& exploration, const std::string& folder);

absl::StatusOr<scenarios::Exploration> ReadExploration(const std::string& folder);

}  // namespace weft::cli
