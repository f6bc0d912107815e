// One run of the explorer, in this process.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "mad/support/time.h"
#include "scenarios/explore/rule_totals.h"
#include "scenarios/runner/plan.h"

namespace weft::scenarios {

struct Verdict {
  std::string failure;  // Empty if the run passed.
  uint64_t mads = 0;
  Duration simulated{};
  std::vector<std::string> coverage;  // The cells of Coverage that it reached.
  // If it was asked for, this lists each statement that would make the run deviate at one point, in
  // the run's order. A `heal` would remove the fault, so one that must follow the Nth has the
  // comment "#N".
  std::vector<std::string> deviations;
  RuleTotals rules;
  uint64_t digest = 0;  // If it was asked for.
};

inline constexpr absl::string_view kAnotherDigest = "a repeated run has another digest";

struct TrialOptions {
  bool repeat = false;  // Runs it twice; a different digest is a failure.
  bool list_deviations = false;
  bool with_digest = false;
};

Verdict Try(const Plan& plan, const TrialOptions& options = {});

}  // namespace weft::scenarios
