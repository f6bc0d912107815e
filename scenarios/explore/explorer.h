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
#include "scenarios/explore/schedules.h"
#include "scenarios/runner/plan.h"

namespace weft::scenarios {

struct Finding {
  // The lowest seed that failed in this way. In an exhaustive search it is the schedule's number.
  uint64_t seed = 0;
  uint64_t runs = 0;
  std::string failure;
  std::string scenario;  // Its text. It fails with `weft run`'s default seed.
};

// It holds only sums and minima, so it does not depend on the order of the runs or on how they are
// split.
struct Exploration {
  void Merge(const Exploration& other);

  uint64_t runs = 0;
  uint64_t failures = 0;
  uint64_t mads = 0;
  std::chrono::milliseconds simulated{};
  Coverage coverage;
  RuleTotals rules;
  uint64_t digest = 0;  // The sum of the digests of the seeds' runs, if it was asked for.
  std::map<std::string, Finding> findings;  // By cause.
};

class Explorer {
 public:
  using Scenarios = std::function<absl::StatusOr<Plan>(uint64_t seed)>;

  // One run in this many is repeated, to see that it gives the same digest.
  static constexpr uint64_t kRepeatEvery = 64;
  // One core takes about a quarter of an hour for so many schedules of a handshake.
  static constexpr uint64_t kMostSchedules = 1'000'000;

  // `result` grows as runs end, so `options.keep_going` can watch it.
  Explorer(IsolationOptions options, Exploration& result)
      : options_(std::move(options)), result_(result) {}

  // How many runs the search will have if nothing stops it.
  struct Total {
    uint64_t runs = 0;
    bool exact = false;
  };
  // Returns nothing while that is not known, or if the search has no end.
  std::optional<Total> total() const { return total_; }

  // Runs a user's scenario with nothing added, so that its expectations judge too. Only a failure
  // counts in the result, as a finding that needs no shrinking.
  absl::Status TryAsWritten(const Plan& plan);

  absl::Status TrySeeds(uint64_t first, uint64_t last, const Scenarios& scenario_of,
                        bool with_digest = false);

  // Tries `base` with each choice of up to `most` deviations: a MAD dropped, duplicated or delayed,
  // or two steps that tie swapped. Fewer deviations come first. If the undisturbed run shows that
  // there are more than `most_schedules`, the result is INVALID_ARGUMENT and nothing else is run.
  absl::Status TryAllSchedules(const Plan& base, int most,
                               uint64_t most_schedules = kMostSchedules);

  // Replaces the scenario and failure of `finding`. `file` names the scenario in the failure. If it
  // is a line after `restore` that fails, the user's lines all stay, and only the faults shrink.
  absl::Status ShrinkFinding(const std::string& cause, const std::string& file,
                             Finding& finding) const;

 private:
  // Calls `visit` for all the schedules with `depth` deviations, a batch at a time and in order.
  absl::Status ForEachBatch(const Plan& base, int depth,
                            absl::FunctionRef<absl::Status(const ScheduleBatch&)> visit) const;
  void Record(uint64_t seed, const Verdict& verdict, const Scenarios& scenario_of);

  const IsolationOptions options_;
  Exploration& result_;
  std::optional<Total> total_;
};

}  // namespace weft::scenarios
