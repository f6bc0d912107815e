#include "scenarios/explore/cause.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "sim/random.h"

namespace weft::scenarios {
namespace {

absl::string_view RestOfLineFrom(absl::string_view text, absl::string_view start) {
  text.remove_prefix(std::min(text.find(start), text.size()));
  return text.substr(0, text.find('\n'));
}

// Removes "file:line: ", since a finding is saved under another name than its scenario had.
absl::string_view WithoutPlace(absl::string_view line) {
  for (size_t colon = 0; (colon = line.find(':', colon)) != absl::string_view::npos; ++colon) {
    const size_t end = std::min(line.find_first_not_of("0123456789", colon + 1), line.size());
    if (end > colon + 1 && absl::StartsWith(line.substr(end), ": ")) return line.substr(end + 2);
  }
  return line;
}

// A run of words that hold digits becomes one '#': node names, LIDs, times and addresses all do.
std::string WithoutParticulars(absl::string_view text) {
  std::vector<absl::string_view> words;
  for (absl::string_view word : absl::StrSplit(text, ' ', absl::SkipEmpty())) {
    if (word == ">" || std::any_of(word.begin(), word.end(), absl::ascii_isdigit)) word = "#";
    if (word != "#" || words.empty() || words.back() != "#") words.push_back(word);
  }
  return absl::StrJoin(words, " ");
}

}  // namespace

std::string CauseOf(absl::string_view failure) {
  // The sanitizers' summaries end in the function at fault, and its parameters say no more.
  for (const char* start : {"check failed: ", "runtime error: ", "SUMMARY: ", "Assertion '"}) {
    const absl::string_view line = RestOfLineFrom(failure, start);
    if (!line.empty()) return WithoutParticulars(line.substr(0, line.find('(')));
  }
  const std::vector<absl::string_view> lines = absl::StrSplit(failure, '\n');
  const absl::string_view invariant = RestOfLineFrom(lines[0], "invariant broken: ");
  if (invariant.empty()) return WithoutParticulars(WithoutPlace(lines[0]));
  // A broken rule of the CM is told from the next by the transition or event on the second line.
  return WithoutParticulars(
      absl::StrCat(invariant, lines.size() > 1 ? RestOfLineFrom(lines[1], ": ") : ""));
}

bool IsFailureOfALine(absl::string_view failure) {
  const absl::string_view first_line = failure.substr(0, failure.find('\n'));
  const absl::string_view problem = WithoutPlace(first_line);
  return problem != first_line && !absl::StartsWith(problem, "invariant broken: ");
}

std::string FileNameOf(absl::string_view cause) {
  constexpr size_t kLongestStem = 48;
  std::string stem;
  const size_t colon = cause.find(": ");
  for (const char c : cause.substr(colon == absl::string_view::npos ? 0 : colon)) {
    if (absl::ascii_isalnum(c)) {
      stem.push_back(absl::ascii_tolower(c));
    } else if (stem.size() >= kLongestStem) {
      break;
    } else if (!stem.empty() && stem.back() != '-') {
      stem.push_back('-');
    }
  }
  stem.resize(std::min(stem.size(), 2 * kLongestStem));
  if (!stem.empty() && stem.back() != '-') stem.push_back('-');
  return absl::StrFormat("%s%08x", stem, sim::DeriveSeed(0, cause) & UINT32_MAX);
}

}  // namespace weft::scenarios
