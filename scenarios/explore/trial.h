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
  // the run's order.
  std::vector<std::string> deviations;
  RuleTotals rules;
};

inline constexpr absl::string_view kAnotherDigest = "a repeated run has another digest";

struct TrialOptions {
  bool repeat = false;  // Runs it twice; a different digest is a failure.
  bool list_deviations = false;
};

Verdict Try(const Plan& plan, const TrialOptions& options = {});

}  // namespace weft::scenarios
