#include "scenarios/explore/explorer.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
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

// How many schedules' children are held at a time, for each number of deviations.
constexpr uint64_t kParentsInBatch = 64;

absl::Status CheckSearchFits(std::vector<double> counts, uint64_t limit) {
  std::partial_sum(counts.begin(), counts.end(), counts.begin());
  const auto too_many = std::ranges::upper_bound(counts, static_cast<double>(limit));
  if (too_many == counts.end()) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrFormat(
      "there are about %.0f schedules with up to %d deviations, and --max-schedules is %d; raise "
      "it, or try --exhaustive %d, a shorter scenario, or --seeds",
      counts.back(), counts.size() - 1, limit, too_many - counts.begin() - 1));
}

}  // namespace

void Exploration::Merge(const Exploration& other) {
  runs += other.runs;
  failures += other.failures;
  mads += other.mads;
  digest += other.digest;
  simulated += other.simulated;
  AddTotals(other.rules, rules);
  for (const auto& [cell, count] : other.coverage) coverage[cell] += count;
  for (const auto& [cause, theirs] : other.findings) {
    Finding& ours = findings[cause];
    const uint64_t both = ours.runs + theirs.runs;
    if (ours.runs == 0 || theirs.seed < ours.seed) ours = theirs;
    ours.runs = both;
  }
}

absl::Status Explorer::TrySeeds(uint64_t first, uint64_t last, const Scenarios& scenario_of,
                                bool with_digest) {
  if (last != UINT64_MAX) total_ = {last - first + 1, /*exact=*/true};
  return RunIsolated(
      first, last, options_,
      [&](uint64_t seed) {
        return TryIfValid(scenario_of(seed),
                          {.repeat = seed % kRepeatEvery == 0, .with_digest = with_digest});
      },
      [&](uint64_t seed, const Verdict& verdict) { Record(seed, verdict, scenario_of); });
}

absl::Status Explorer::TryAsWritten(const Plan& plan) {
  return RunIsolated(
      0, 0, options_, [&](uint64_t) { return Try(plan); },
      [&](uint64_t, const Verdict& verdict) {
        if (verdict.failure.empty()) return;
        Record(0, verdict, [&](uint64_t) { return WithAbsolutePaths(plan); });
      });
}

absl::Status Explorer::TryAllSchedules(const Plan& base, int most, uint64_t most_schedules) {
  // The counts are exact up to the number of deviations that is being tried, and estimates above.
  std::vector<double> counts(most + 1);
  for (int depth = 0; depth <= most && options_.keep_going(); ++depth) {
    uint64_t children = 0;
    WEFT_RETURN_IF_ERROR(ForEachBatch(base, depth, [&](const ScheduleBatch& batch) {
      const uint64_t first = result_.runs;
      const Scenarios scenario_of = [&](uint64_t number) {
        return WithDeviations(base, batch[number - first].deviations);
      };
      return RunIsolated(
          first, first + batch.size() - 1, options_,
          [&](uint64_t number) {
            return TryIfValid(scenario_of(number), {.list_deviations = depth < most});
          },
          [&](uint64_t number, const Verdict& verdict) {
            Record(number, verdict, scenario_of);
            children += batch[number - first].ChildCount(verdict.deviations.size());
            if (depth == 0) counts = EstimateSchedules(verdict.deviations, most);
          });
    }));
    if (depth == 0) WEFT_RETURN_IF_ERROR(CheckSearchFits(counts, most_schedules));
    const double tried = std::accumulate(counts.begin(), counts.begin() + depth + 1, 0.0);
    if (depth == most || static_cast<double>(result_.runs) < tried) break;
    counts[depth + 1] = static_cast<double>(children);
    if (children == 0) counts.resize(depth + 1);
    total_ = {static_cast<uint64_t>(std::accumulate(counts.begin(), counts.end(), 0.0)),
              /*exact=*/children == 0 || depth + 1 == most};
    if (children == 0) break;
  }
  return absl::OkStatus();
}

// The parents are run again to list their deviations. Keeping the lists from their first runs would
// take memory in proportion to the whole search.
absl::Status Explorer::ForEachBatch(
    const Plan& base, int depth,
    absl::FunctionRef<absl::Status(const ScheduleBatch&)> visit) const {
  if (depth == 0) return visit(ScheduleBatch::Undisturbed());
  return ForEachBatch(base, depth - 1, [&](const ScheduleBatch& parents) -> absl::Status {
    for (uint64_t first = 0; first < parents.size() && options_.keep_going();
         first += kParentsInBatch) {
      std::map<uint64_t, std::vector<std::string>> listed;
      WEFT_RETURN_IF_ERROR(RunIsolated(
          first, std::min(first + kParentsInBatch, parents.size()) - 1, options_,
          [&](uint64_t index) {
            return TryIfValid(WithDeviations(base, parents[index].deviations),
                              {.list_deviations = true});
          },
          [&](uint64_t index, Verdict verdict) { listed[index] = std::move(verdict.deviations); }));
      ScheduleBatch children;
      for (auto& [index, deviations] : listed) {
        children.AddChildrenOf(parents[index], std::move(deviations));
      }
      if (children.size() != 0) WEFT_RETURN_IF_ERROR(visit(children));
    }
    return absl::OkStatus();
  });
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
  // Without the lines that lead up to it, an expectation would fail for reasons that say nothing.
  const bool fails_a_line = IsFailureOfALine(finding.failure);
  finding.scenario =
      (fails_a_line ? ShrinkAddedLines(*failing, still_fails) : Shrink(*failing, still_fails)).text;
  return status;
}

void Explorer::Record(uint64_t seed, const Verdict& verdict, const Scenarios& scenario_of) {
  ++result_.runs;
  result_.mads += verdict.mads;
  result_.digest += verdict.digest;
  result_.simulated += std::chrono::round<std::chrono::milliseconds>(verdict.simulated);
  for (const std::string& cell : verdict.coverage) ++result_.coverage[cell];
  AddTotals(verdict.rules, result_.rules);
  if (verdict.failure.empty()) return;
  ++result_.failures;
  Finding& finding = result_.findings[CauseOf(verdict.failure)];
  if (++finding.runs > 1 && finding.seed < seed) return;
  const absl::StatusOr<Plan> plan = scenario_of(seed);
  finding = {seed, finding.runs, verdict.failure, plan.ok() ? plan->text : ""};
}

}  // namespace weft::scenarios
