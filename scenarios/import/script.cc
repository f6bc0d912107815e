#include "scenarios/import/script.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace weft::scenarios {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

// A real stack may take this long over an answer that ours gives at once.
constexpr Duration kSlowestAnswer = milliseconds(50);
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

void Script::WaitFor(const ReportedMad& reported) {
  const Duration gap =
      std::max<Duration>(std::chrono::round<microseconds>(reported.time - clock_), kShortestWait);
  const bool is_first = lines_.empty() && reported.time == clock_;
  if (is_first) return;
  clock_ += gap;
  Add(gap < kSlowestAnswer || silence_.empty()
          ? "sleep " + FormatDuration(gap)
          : absl::StrCat("expect no mad ", silence_, " for=", FormatDuration(gap)));
}

std::string Script::Promptly(const ReportedMad& answer) const {
  return " within=" + FormatDuration(std::max<Duration>(
                          std::chrono::ceil<milliseconds>(answer.time - clock_), kSlowestAnswer));
}

std::string Script::OnTime(const ReportedMad& retry, Duration interval) {
  const Duration left = retry.time - std::exchange(clock_, std::max(clock_, retry.time));
  const Duration slack = interval / 10 + milliseconds(10);
  const Duration earliest = std::chrono::floor<milliseconds>(left - slack);
  const Duration latest = std::chrono::ceil<milliseconds>(std::max(left, Duration()) + slack);
  return absl::StrCat(earliest > Duration() ? " after=" + FormatDuration(earliest) : "",
                      " within=", FormatDuration(latest));
}

}  // namespace weft::scenarios
