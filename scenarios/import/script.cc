#include "scenarios/import/script.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "mad/wire/catalog.h"
#include "scenarios/import/recorded_cm.h"

namespace weft::scenarios {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

// Enough for a MAD to cross a large fabric, so that the next line meets its effect.
constexpr Duration kShortestWait = microseconds(50);

}  // namespace

std::string Script::Ends(const ReportedMad& reported) const {
  return absl::StrCat(" from=", node(reported.from), " to=", node(reported.to));
}

std::string Script::Reference(size_t party, absl::string_view field, std::string otherwise) const {
  if (node(party).find_first_of("\".") != std::string::npos) return otherwise;
  return absl::StrCat("$", node(party), ".", field);
}

void Script::Add(const std::string& line, const ReportedMad& source) {
  Add(absl::StrCat(line, "  # ", source.place));
}

void Script::AddLost(const ReportedMad& reported, const std::string& send) {
  Add(absl::StrCat("drop ", mad::MadType::Of(reported.mad).name(), Ends(reported),
                   "  # what follows shows that it did not arrive"));
  Add("send " + send, reported);
}

void Script::WaitUntil(Duration time) {
  if (lines_.empty() && time == clock_) return;
  Duration gap = std::max<Duration>(std::chrono::round<microseconds>(time - clock_), kShortestWait);
  clock_ += gap;
  // A retry that is recorded just after this moment may come just before it in the run.
  const auto retry = std::ranges::lower_bound(retry_times_, time);
  const bool retry_is_near = retry != retry_times_.end() && *retry - time < kPromptTime;
  const Duration silent = retry_is_near ? gap - kPromptTime : gap;
  if (silent >= kPromptTime && !silence_.empty()) {
    Add(absl::StrCat("expect no mad ", silence_, " for=", FormatDuration(silent)));
    gap -= silent;
  }
  if (gap > Duration()) Add("sleep " + FormatDuration(gap));
}

std::string Script::Promptly(const ReportedMad& answer) const {
  return " within=" + FormatDuration(std::max<Duration>(
                          std::chrono::ceil<milliseconds>(answer.time - clock_), kPromptTime));
}

std::string Script::OnTime(const ReportedMad& retry, Duration interval) {
  const Duration left = retry.time - std::exchange(clock_, std::max(clock_, retry.time));
  const Duration slack = RetrySlack(interval);
  const Duration earliest = std::chrono::floor<milliseconds>(left - slack);
  const Duration latest = std::chrono::ceil<milliseconds>(std::max(left, Duration()) + slack);
  return absl::StrCat(earliest > Duration() ? " after=" + FormatDuration(earliest) : "",
                      " within=", FormatDuration(latest));
}

std::string Script::NotTooLate(const ReportedMad& retry, Duration interval) {
  const Duration slack = RetrySlack(interval);
  const Duration earliest = retry.time - std::max(slack, kPromptTime);
  if (earliest - clock_ > kPromptTime) WaitUntil(earliest);
  const Duration left = retry.time - std::exchange(clock_, std::max(clock_, retry.time));
  return " within=" +
         FormatDuration(std::chrono::ceil<milliseconds>(std::max(left, Duration()) + slack));
}

}  // namespace weft::scenarios
