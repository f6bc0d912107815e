#include "scenarios/explore/trial.h"

#include <deque>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "mad/support/text.h"
#include "scenarios/explore/coverage.h"
#include "scenarios/explore/rehearsal.h"
#include "scenarios/runner/repeat.h"
#include "scenarios/runner/replay.h"
#include "scenarios/runner/run.h"
#include "traces/analysis/difference.h"

namespace weft::scenarios {
namespace {

struct EventLog final : mad::EventSink {
  void OnEvent(const mad::Event& event) override { events.push_back(event); }

  std::optional<mad::Event> Next() {
    return read < events.size() ? std::optional(events[read++]) : std::nullopt;
  }

  std::deque<mad::Event> events;
  size_t read = 0;
};

// Lists the faults that would hit each MAD or burst of data and no other, and the swap of each tie.
class DeviationLister final : public mad::EventSink {
 public:
  explicit DeviationLister(std::vector<std::string>& deviations) : deviations_(deviations) {}

  void Watch(Run& run) {
    names_ = &run.formatter();
    run.WatchTies([this](uint64_t tie) {
      if (names_ != nullptr) deviations_.push_back(absl::StrCat("swap tie=", tie));
    });
    run.world().fabric().WatchData(
        [this](fabric::Fault::Target target, NodeId from, std::optional<NodeId>) {
          List(SendingKind::Of(target), from);
        });
  }
  void Stop() { names_ = nullptr; }

  void OnEvent(const mad::Event& event) override {
    if (const auto* sent = std::get_if<mad::MadSent>(&event.body)) {
      return List(SendingKind::Of(sent->mad), event.node);
    }
    const auto* line = std::get_if<mad::StatementRun>(&event.body);
    if (line == nullptr) return;
    if (absl::StartsWithIgnoreCase(line->text, "restore")) Stop();
    if (absl::StartsWithIgnoreCase(line->text, "heal")) {
      ++heals_;
      seen_.clear();
    }
  }

 private:
  void List(const SendingKind& kind, NodeId from) {
    if (names_ == nullptr) return;
    std::string match = absl::StrCat(kind.type, " from=", names_->NodeName(from), kind.condition);
    if (const uint64_t earlier = seen_[match]++; earlier > 0)
      absl::StrAppend(&match, " skip=", earlier);
    // Long enough for the sender's first retry to overtake it.
    const char* delay = kind.family == SendingKind::Family::kSmp        ? "250ms"
                        : kind.family == SendingKind::Family::kOtherMad ? "1.1s"
                                                                        : "7s";
    const std::string place = heals_ == 0 ? "" : absl::StrCat(" #", heals_);
    deviations_.push_back(absl::StrCat("drop ", match, place));
    deviations_.push_back(absl::StrCat("duplicate ", match, place));
    deviations_.push_back(absl::StrCat("delay ", match, " by=", delay, place));
  }

  std::vector<std::string>& deviations_;
  const traces::EventFormatter* names_ = nullptr;
  std::map<std::string, uint64_t> seen_;
  uint64_t heals_ = 0;
};

}  // namespace

Verdict Try(const Plan& plan, const TrialOptions& options) {
  Verdict verdict;
  CoverageRecorder coverage;
  DeviationLister lister(verdict.deviations);
  EventLog first;
  const bool may_repeat = options.repeat || plan.has_programs();
  ReplayOptions replay{.sinks = {&coverage}, .with_digest = may_repeat || options.with_digest};
  if (options.list_deviations) replay.sinks.push_back(&lister);
  if (options.repeat) replay.sinks.push_back(&first);
  const fabric::Fabric* fabric = nullptr;
  replay.before_first_line = [&](Run& run) {
    coverage.Watch(run.world());
    if (options.list_deviations) lister.Watch(run);
    if (!options.list_deviations && !may_repeat) run.SkipIdleSendings();
    fabric = &run.world().fabric();
  };
  replay.at_end = [&] { verdict.mads = fabric->mads_sent(); };
  replay.after_last_line = [&] { lister.Stop(); };

  Outcome outcome = Replay(plan, replay);
  ConfirmFailure(plan, replay.seed, outcome);
  verdict.failure = outcome.failure;
  verdict.simulated = outcome.simulated;
  verdict.rules = TotalsOf(outcome.rules);
  verdict.coverage = coverage.cells();
  if (options.with_digest) verdict.digest = ParseNumber("0x" + outcome.digest).value_or(0);

  EventLog second;
  if (options.repeat && outcome.passed() &&
      Replay(plan, {.sinks = {&second}}).digest != outcome.digest) {
    const std::vector<std::string> names = fabric::NodeNames(plan.topology).all();
    const std::vector<std::string> lines = traces::FirstDifference(
        {names, [&] { return first.Next(); }}, {names, [&] { return second.Next(); }}, 0);
    verdict.failure =
        absl::StrCat("invariant broken: ", kAnotherDigest, "\n  ", absl::StrJoin(lines, "\n  "));
  }
  return verdict;
}

}  // namespace weft::scenarios
