// Scenarios that stand in a test.
#pragma once

#include <string>

#include "scenarios/runner/replay.h"

namespace weft::scenarios {

// Lines 1 to 3: three hosts on a switch, brought up.
inline constexpr const char* kStarIsUp =
    "fabric star hosts=3\nsm start on=host0\nexpect subnet up\n";

inline absl::StatusOr<Plan> PlanOfText(const std::string& text) {
  const absl::StatusOr<TextFile> file = TextFile::FromMemory("t.weft", text);
  return file.ok() ? Plan::Parse(*file) : file.status();
}

// The failure, which is empty for a pass; or the mistake, after "refused: ".
inline std::string FailureOfText(const std::string& text) {
  const absl::StatusOr<Plan> plan = PlanOfText(text);
  return plan.ok() ? Replay(*plan).failure : "refused: " + std::string(plan.status().message());
}

}  // namespace weft::scenarios
