#include "scenarios/explore/trial.h"

#include <deque>
#include <map>

#include "absl/strings/str_cat.h"
#include "scenarios/explore/coverage.h"
#include "scenarios/replay.h"
#include "scenarios/run.h"
#include "traces/digest.h"

namespace weft::scenarios {
namespace {

struct MadCounter final : mad::EventSink {
  void OnEvent(const mad::Event& event) override {
    if (std::holds_alternative<mad::MadSent>(event.body)) ++count;
  }

  uint64_t count = 0;
};

struct EventLog final : mad::EventSink {
  void OnEvent(const mad::Event& event) override { events.push_back(event); }

  std::deque<mad::Event> events;
};

std::string FirstDifference(const EventLog& first, const EventLog& second,
                            const std::vector<std::string>& node_names) {
  traces::Digest first_digest;
  traces::Digest second_digest;
  size_t index = 0;
  for (; index < first.events.size() && index < second.events.size(); ++index) {
    first_digest.OnEvent(first.events[index]);
    second_digest.OnEvent(second.events[index]);
    if (first_digest.hex() != second_digest.hex()) break;
  }
  const traces::EventFormatter formatter(node_names);
  const auto line = [&](const EventLog& log) {
    return index < log.events.size() ? formatter.Line(log.events[index], mad::Detail::kFull)
                                     : "its end";
  };
  return absl::StrCat("  event ", index + 1, " differs\n  first:  ", line(first),
                      "\n  second: ", line(second));
}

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
    if (mad.is_rmpp() && mad.Get(mad::kRmpp.type) != mad::RmppType::kData) {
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
  MadCounter mads;
  CoverageRecorder coverage;
  DeviationLister lister(verdict.deviations);
  EventLog first;
  ReplayOptions replay{.sinks = {&mads, &coverage}};
  if (options.list_deviations) replay.sinks.push_back(&lister);
  if (options.repeat) replay.sinks.push_back(&first);
  replay.before_first_line = [&](Run& run) {
    coverage.Watch(run.world());
    if (options.list_deviations) lister.Watch(run);
  };
  replay.after_last_line = [&] { lister.Stop(); };

  const Outcome outcome = Replay(plan, replay);
  verdict.failure = outcome.failure;
  verdict.mads = mads.count;
  verdict.simulated = outcome.simulated;
  verdict.coverage = coverage.cells();

  EventLog second;
  if (options.repeat && outcome.passed() &&
      Replay(plan, {.sinks = {&second}}).digest != outcome.digest) {
    verdict.failure =
        absl::StrCat("invariant broken: ", kAnotherDigest, "\n",
                     FirstDifference(first, second, fabric::NodeNames(plan.topology).all()));
  }
  return verdict;
}

}  // namespace weft::scenarios
