#include "scenarios/runner/repeat.h"

#include <deque>
#include <optional>

#include "absl/strings/str_cat.h"
#include "mad/support/text.h"
#include "traces/analysis/difference.h"

namespace weft::scenarios {
namespace {

class RecordedRun final : private mad::EventSink {
 public:
  RecordedRun(const Plan& plan, uint64_t seed) { Replay(plan, {.seed = seed, .sinks = {this}}); }

  std::optional<mad::Event> operator()() const {
    return read_ < events_.size() ? std::optional(events_[read_++]) : std::nullopt;
  }

 private:
  void OnEvent(const mad::Event& event) override { events_.push_back(event); }

  std::deque<mad::Event> events_;
  mutable size_t read_ = 0;
};

}  // namespace

void ConfirmFailure(const Plan& plan, uint64_t seed, Outcome& outcome) {
  if (outcome.passed() || !plan.has_programs()) return;
  if (Replay(plan, {.seed = seed}).digest == outcome.digest) return;
  // Keeping the events of every run would cost more than two further runs do here.
  const RecordedRun first(plan, seed);
  const RecordedRun second(plan, seed);
  const std::vector<std::string> names = fabric::NodeNames(plan.topology).all();
  outcome.failure = absl::StrCat(
      Printable(plan.file), ":", outcome.failed_line,
      ": refused: the run failed, but a second run differs, so a program takes time or chance from "
      "outside, such as rdrand or a file that changes");
  for (const std::string& line : traces::FirstDifference({names, first}, {names, second}, 0)) {
    absl::StrAppend(&outcome.failure, "\n  ", line);
  }
  outcome.blamed = {};
}

}  // namespace weft::scenarios
