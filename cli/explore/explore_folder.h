// The output folder of `weft explore`: a scenario for each finding, and summary.json.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "cli/json.h"
#include "scenarios/explore/explorer.h"

namespace weft::cli {

// Within the folder.
std::string FindingFile(const std::string& cause);

// What summary.json holds, and --json prints.
Json ToJson(const scenarios::Exploration& exploration);

// Creates `folder` if need be.
absl::Status WriteExploration(const scenarios::Exploration& exploration, const std::string& folder);

absl::StatusOr<scenarios::Exploration> ReadExploration(const std::string& folder);

}  // namespace weft::cli
