// Searches for scenarios that break an invariant, and shrinks those that it finds.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "scenarios/explore/coverage.h"
#include "scenarios/explore/isolation.h"
#include "scenarios/runner/plan.h"

namespace weft::scenarios {

struct Finding {
  uint64_t seed = 0;  // The lowest that failed so; of an exhaustive search, the schedule's number.
  uint64_t runs = 0;
  std::string failure;
  std::string scenario;  // Its text. It fails with `weft run`'s default seed.
};

// Sums and minima only, so it does not depend on the order of the runs or on how they are split.
struct Exploration {
  void Merge(const Exploration& other);

  uint64_t runs = 0;
  uint64_t failures = 0;
  uint64_t mads = 0;
  std::chrono::milliseconds simulated{};
  Coverage coverage;
  std::map<std::string, Finding> findings;  // By cause.
};

class Explorer {
 public:
  using Scenarios = std::function<absl::StatusOr<Plan>(uint64_t seed)>;

  // One run in this many is repeated, to see that it gives the same digest.
  static constexpr uint64_t kRepeatEvery = 64;
  // Of one number of deviations.
  static constexpr uint64_t kMostSchedules = 50'000'000;

  // `result` grows as runs end, so `options.keep_going` can watch it.
  Explorer(IsolationOptions options, Exploration& result)
      : options_(std::move(options)), result_(result) {}

  absl::Status TrySeeds(uint64_t first, uint64_t last, const Scenarios& scenario_of);

  // Tries `base` with each choice of up to `most` deviations: a MAD dropped, duplicated or delayed,
  // or two steps that tie swapped.
  absl::Status TryAllSchedules(const Plan& base, int most);

  // Replaces the scenario and failure of `finding`. `file` names the scenario in the failure.
  absl::Status ShrinkFinding(const std::string& cause, const std::string& file,
                             Finding& finding) const;

 private:
  void Record(uint64_t seed, const Verdict& verdict, const Scenarios& scenario_of);

  const IsolationOptions options_;
  Exploration& result_;
};

}  // namespace weft::scenarios
