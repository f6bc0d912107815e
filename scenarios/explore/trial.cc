#include "scenarios/explore/trial.h"

#include <deque>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "scenarios/explore/coverage.h"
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

// Lists the faults that would hit each MAD and no other, and the swap of each tie.
class DeviationLister final : public mad::EventSink {
 public:
  explicit DeviationLister(std::vector<std::string>& deviations) : deviations_(deviations) {}

  void Watch(Run& run) {
    names_ = &run.formatter();
    run.WatchTies([this](uint64_t tie) {
      if (names_ != nullptr) deviations_.push_back(absl::StrCat("swap tie=", tie));
    });
  }
  void Stop() { names_ = nullptr; }

  void OnEvent(const mad::Event& event) override {
    const auto* sent = std::get_if<mad::MadSent>(&event.body);
    if (sent == nullptr || names_ == nullptr) return;
    const mad::Mad& mad = sent->mad;
    std::string match =
        absl::StrCat(mad::MadType::Of(mad).name(), " from=", names_->NodeName(event.node));
    if (mad.is_rmpp_control()) {
      absl::StrAppend(&match, " rmpp.type=", static_cast<int>(mad.Get(mad::kRmpp.type)));
    }
    if (const uint64_t earlier = seen_[match]++; earlier > 0)
      absl::StrAppend(&match, " skip=", earlier);
    // Long enough for the sender's first retry to overtake it.
    const char* delay = mad.is_smp()                              ? "250ms"
                        : mad.mgmt_class() == mad::MgmtClass::kCm ? "7s"
                                                                  : "1.1s";
    deviations_.push_back("drop " + match);
    deviations_.push_back("duplicate " + match);
    deviations_.push_back(absl::StrCat("delay ", match, " by=", delay));
  }

 private:
  std::vector<std::string>& deviations_;
  const traces::EventFormatter* names_ = nullptr;
  std::map<std::string, uint64_t> seen_;
};

}  // namespace

Verdict Try(const Plan& plan, const TrialOptions& options) {
  Verdict verdict;
  CoverageRecorder coverage;
  DeviationLister lister(verdict.deviations);
  EventLog first;
  ReplayOptions replay{.sinks = {&coverage}, .with_digest = options.repeat};
  if (options.list_deviations) replay.sinks.push_back(&lister);
  if (options.repeat) replay.sinks.push_back(&first);
  const fabric::Fabric* fabric = nullptr;
  replay.before_first_line = [&](Run& run) {
    coverage.Watch(run.world());
    if (options.list_deviations) lister.Watch(run);
    if (!options.list_deviations && !options.repeat) run.SkipIdleSendings();
    fabric = &run.world().fabric();
  };
  replay.at_end = [&] { verdict.mads = fabric->mads_sent(); };
  replay.after_last_line = [&] { lister.Stop(); };

  const Outcome outcome = Replay(plan, replay);
  verdict.failure = outcome.failure;
  verdict.simulated = outcome.simulated;
  verdict.rules = TotalsOf(outcome.rules);
  verdict.coverage = coverage.cells();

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
