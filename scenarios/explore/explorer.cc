#include "scenarios/explore/explorer.h"

#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "mad/support/status_macros.h"
#include "scenarios/explore/cause.h"
#include "scenarios/explore/shrinker.h"
#include "scenarios/explore/variations.h"

namespace weft::scenarios {
namespace {

// Each attempt that still hangs takes the whole time limit.
constexpr int kMostHangsWhileShrinking = 12;

Verdict TryIfValid(const absl::StatusOr<Plan>& plan, const TrialOptions& options) {
  if (plan.ok()) return Try(*plan, options);
  return {.failure = absl::StrCat("the explorer wrote a bad scenario: ", plan.status().message())};
}

// The schedules that have one deviation more than some earlier ones. Each adds only deviations that
// come after its own last, so that no set of them is tried twice.
class Generation {
 public:
  struct Schedule {
    std::vector<std::string> deviations;
    size_t next_deviation = 0;  // An index into the deviations that its own run lists.
  };

  void AddChildrenOf(const Schedule& parent, std::vector<std::string> listed) {
    if (parent.next_deviation >= listed.size()) return;
    listed.erase(listed.begin(), listed.begin() + static_cast<ptrdiff_t>(parent.next_deviation));
    size_ += listed.size();
    families_.emplace(size_ - 1, Family{parent, std::move(listed)});
  }

  uint64_t size() const { return size_; }

  Schedule operator[](uint64_t index) const {
    const auto& [last, family] = *families_.lower_bound(index);
    size_t child = family.choices.size() - 1 - (last - index);
    Schedule schedule = family.parent;
    schedule.deviations.push_back(family.choices[child]);
    // A MAD's drop, duplicate and delay are listed together, and it takes only one of them.
    while (absl::StartsWith(family.choices[child], "drop") ||
           absl::StartsWith(family.choices[child], "duplicate")) {
      ++child;
    }
    schedule.next_deviation += child + 1;
    return schedule;
  }

 private:
  struct Family {
    Schedule parent;
    std::vector<std::string> choices;
  };

  uint64_t size_ = 0;
  std::map<uint64_t, Family> families_;  // By the index of their last child.
};

}  // namespace

void Exploration::Merge(const Exploration& other) {
  runs += other.runs;
  failures += other.failures;
  mads += other.mads;
  simulated += other.simulated;
  for (const auto& [cell, count] : other.coverage) coverage[cell] += count;
  for (const auto& [cause, theirs] : other.findings) {
    Finding& ours = findings[cause];
    const uint64_t both = ours.runs + theirs.runs;
    if (ours.runs == 0 || theirs.seed < ours.seed) ours = theirs;
    ours.runs = both;
  }
}

absl::Status Explorer::TrySeeds(uint64_t first, uint64_t last, const Scenarios& scenario_of) {
  return RunIsolated(
      first, last, options_,
      [&](uint64_t seed) {
        return TryIfValid(scenario_of(seed), {.repeat = seed % kRepeatEvery == 0});
      },
      [&](uint64_t seed, const Verdict& verdict) { Record(seed, verdict, scenario_of); });
}

absl::Status Explorer::TryAllSchedules(const Plan& base, int most) {
  Generation generation;
  for (int depth = 0; depth <= most && options_.keep_going(); ++depth) {
    const uint64_t count = depth == 0 ? 1 : generation.size();
    if (count == 0) break;
    if (count > kMostSchedules) {
      return absl::InvalidArgumentError(absl::StrCat("there are ", count, " schedules with ", depth,
                                                     " deviations, and the limit is ",
                                                     kMostSchedules));
    }
    const uint64_t first = result_.runs;
    const auto schedule_of = [&](uint64_t number) {
      return depth == 0 ? Generation::Schedule() : generation[number - first];
    };
    const Scenarios scenario_of = [&](uint64_t number) {
      return WithDeviations(base, schedule_of(number).deviations);
    };
    std::map<uint64_t, std::vector<std::string>> listed;
    WEFT_RETURN_IF_ERROR(RunIsolated(
        first, first + count - 1, options_,
        [&](uint64_t number) {
          return TryIfValid(scenario_of(number), {.list_deviations = depth < most});
        },
        [&](uint64_t number, Verdict verdict) {
          Record(number, verdict, scenario_of);
          if (!verdict.deviations.empty()) listed[number] = std::move(verdict.deviations);
        }));
    Generation next;
    for (auto& [number, deviations] : listed)
      next.AddChildrenOf(schedule_of(number), std::move(deviations));
    generation = std::move(next);
  }
  return absl::OkStatus();
}

absl::Status Explorer::ShrinkFinding(const std::string& cause, const std::string& file,
                                     Finding& finding) const {
  WEFT_ASSIGN_OR_RETURN(const TextFile text, TextFile::FromMemory(file, finding.scenario));
  const absl::StatusOr<Plan> failing = Plan::Parse(text);
  if (!failing.ok()) return absl::OkStatus();  // Then that is the finding.
  const bool repeat = absl::StrContains(cause, kAnotherDigest);
  absl::Status status;
  int hangs = 0;
  const auto still_fails = [&](const Plan& plan) {
    bool same = false;
    if (hangs >= kMostHangsWhileShrinking) return same;
    status.Update(RunIsolated(
        0, 0, options_, [&](uint64_t) { return Try(plan, {.repeat = repeat}); },
        [&](uint64_t, const Verdict& verdict) {
          hangs += verdict.failure == kHang ? 1 : 0;
          same = !verdict.failure.empty() && CauseOf(verdict.failure) == cause;
          if (same) finding.failure = verdict.failure;
        }));
    return same;
  };
  finding.scenario = Shrink(*failing, still_fails).text;
  return status;
}

void Explorer::Record(uint64_t seed, const Verdict& verdict, const Scenarios& scenario_of) {
  ++result_.runs;
  result_.mads += verdict.mads;
  result_.simulated += std::chrono::round<std::chrono::milliseconds>(verdict.simulated);
  for (const std::string& cell : verdict.coverage) ++result_.coverage[cell];
  if (verdict.failure.empty()) return;
  ++result_.failures;
  Finding& finding = result_.findings[CauseOf(verdict.failure)];
  if (++finding.runs > 1 && finding.seed < seed) return;
  const absl::StatusOr<Plan> plan = scenario_of(seed);
  finding = {seed, finding.runs, verdict.failure, plan.ok() ? plan->text : ""};
}

}  // namespace weft::scenarios
