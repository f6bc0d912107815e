// Expectations about what has happened, and the passing of time.
#include <algorithm>
#include <optional>

#include "absl/strings/str_cat.h"
#include "mad/support/status_macros.h"
#include "scenarios/statements/patterns.h"
#include "scenarios/statements/statements.h"

namespace weft::scenarios {
namespace {

using PatternReader = Pattern (*)(Arguments&, const Argument* as);

absl::Status FailureWith(std::string message, const std::vector<std::string>& lines) {
  for (const std::string& line : lines) absl::StrAppend(&message, "\n  ", line);
  return Failure(message);
}

// The index of the first match from `start` on, waiting for it until `deadline`.
absl::StatusOr<std::optional<size_t>> AwaitMatch(Run& run, const Pattern& pattern, size_t start,
                                                 Time deadline) {
  const auto& entries = run.history().entries();
  size_t next = start;
  WEFT_ASSIGN_OR_RETURN(const bool found, run.Await(deadline, [&] {
    while (next < entries.size() && !pattern.matches(entries[next])) ++next;
    return next < entries.size();
  }));
  return found ? std::optional(next) : std::nullopt;
}

template <PatternReader Read>
Step ReadExpect(Arguments& arguments) {
  const Window window = ReadWindow(arguments);
  const Argument as = arguments.Option("as");
  const Pattern pattern = Read(arguments, &as);
  return [=](Run& run) -> absl::Status {
    History& history = run.history();
    const Time start = run.now();
    WEFT_ASSIGN_OR_RETURN(const std::optional<size_t> index,
                          AwaitMatch(run, pattern, history.cursor, start + window.within));
    const std::string expected = absl::StrCat("expected ", pattern.text, window.text());
    if (!index) return FailureWith(expected + "; none came", pattern.explain(run));

    const History::Entry& entry = history.entries()[*index];
    if (const Duration delay = entry.event.time - start; window.after && delay < *window.after) {
      const std::string when = delay < Duration::zero()
                                   ? FormatRoughly(-delay) + " before this line began"
                                   : "after " + FormatRoughly(delay);
      run.Blame(entry.event.id);
      return FailureWith(absl::StrCat(expected, "; it came ", when),
                         {run.formatter().Line(entry.event)});
    }
    history.cursor = *index + 1;
    if (pattern.bind) pattern.bind(run, entry);
    return absl::OkStatus();
  };
}

// An optional one explains nothing, so it needs no MAD from before the last mark, or after itself.
Step ReadExpectMad(Arguments& arguments) {
  Step step = ReadExpect<ReadMadPattern>(arguments);
  if (arguments.Option("optional").Flag()) {
    Interests& interests = arguments.scope().interests();
    interests.passing.push_back(
        {interests.mads.back(), interests.last_mark, static_cast<uint32_t>(arguments.line())});
    interests.mads.pop_back();
  }
  return step;
}

template <PatternReader Read>
Step ReadExpectNo(Arguments& arguments) {
  const Duration duration = arguments.Required("for").Time();
  const Pattern pattern = Read(arguments, nullptr);
  return [=](Run& run) -> absl::Status {
    const History& history = run.history();
    WEFT_ASSIGN_OR_RETURN(const std::optional<size_t> index,
                          AwaitMatch(run, pattern, history.last_return, run.now() + duration));
    if (!index) return absl::OkStatus();
    run.Blame(history.entries()[*index].event.id);
    return FailureWith(
        absl::StrCat("expected no ", pattern.text, " for ", FormatDuration(duration), "; one came"),
        {run.formatter().Line(history.entries()[*index].event)});
  };
}

template <PatternReader Read>
Step ReadExpectCount(Arguments& arguments) {
  constexpr size_t kMostShown = 3;
  const uint64_t wanted = arguments.Required("is").Number(64);
  const Duration within = arguments.Option("within").Time();
  const Pattern pattern = Read(arguments, nullptr);
  return [=](Run& run) -> absl::Status {
    const auto& entries = run.history().entries();
    std::vector<size_t> matches;
    size_t next = 0;
    const auto reached = [&] {
      for (; next < entries.size(); ++next) {
        if (pattern.matches(entries[next])) matches.push_back(next);
      }
      return matches.size() >= wanted;
    };
    if (!reached() && within > Duration::zero()) {
      WEFT_RETURN_IF_ERROR(run.Await(run.now() + within, reached).status());
    }
    if (matches.size() == wanted) return absl::OkStatus();
    if (matches.size() > wanted) run.Blame(entries[matches[wanted]].event.id);

    std::vector<std::string> lines =
        matches.empty() ? pattern.explain(run) : std::vector<std::string>();
    for (size_t i = matches.size() - std::min(matches.size(), kMostShown); i < matches.size();
         ++i) {
      lines.push_back(
          absl::StrCat("#", i + 1, ": ", run.formatter().Line(entries[matches[i]].event)));
    }
    return FailureWith(
        absl::StrCat("expected ", wanted, " of ", pattern.text, "; the count is ", matches.size()),
        lines);
  };
}

Step ReadMark(Arguments& arguments) {
  arguments.scope().interests().last_mark = arguments.line();
  return [](Run& run) {
    run.history().cursor = run.history().entries().size();
    return absl::OkStatus();
  };
}

Step ReadSleep(Arguments& arguments) {
  return [duration = arguments.Word("a duration").Time()](Run& run) { return run.Sleep(duration); };
}

}  // namespace

std::vector<Verb> HistoryVerbs() {
  constexpr Verb::Kind kWait = Verb::Kind::kWait;
  return {{"sleep", kWait, ReadSleep},
          {"mark", Verb::Kind::kAction, ReadMark},
          {"expect mad", kWait, ReadExpectMad},
          {"expect event", kWait, ReadExpect<ReadEventPattern>},
          {"expect stale", kWait, ReadExpect<ReadStalePattern>},
          {"expect log", kWait, ReadExpect<ReadLogPattern>},
          {"expect no mad", kWait, ReadExpectNo<ReadMadPattern>},
          {"expect no event", kWait, ReadExpectNo<ReadEventPattern>},
          {"expect no stale", kWait, ReadExpectNo<ReadStalePattern>},
          {"expect no log", kWait, ReadExpectNo<ReadLogPattern>},
          {"expect count mad", kWait, ReadExpectCount<ReadMadPattern>},
          {"expect count event", kWait, ReadExpectCount<ReadEventPattern>},
          {"expect count stale", kWait, ReadExpectCount<ReadStalePattern>},
          {"expect count log", kWait, ReadExpectCount<ReadLogPattern>}};
}

}  // namespace weft::scenarios
