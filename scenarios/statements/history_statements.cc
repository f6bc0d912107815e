// Expectations about what has happened, and the passing of time.
#include <algorithm>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_set.h"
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

// Finds the first match after the cursor; for a pattern about a group, that of each member.
class MatchSearch {
 public:
  MatchSearch(const History& history, const Pattern& pattern)
      : history_(history), pattern_(pattern), next_(history.cursor) {}

  bool IsDone() {
    while (!is_done_ && next_ < history_.entries().size()) Consider(next_++);
    return is_done_;
  }

  // Indexes into the history, in order.
  const std::vector<size_t>& found() const { return found_; }

  // The IDs of the pattern that have no match.
  std::vector<Application*> Missing() const {
    std::vector<Application*> ids =
        pattern_.ids ? pattern_.ids->Expand() : std::vector<Application*>();
    std::erase_if(ids, [&](const Application* id) { return matched_.contains(id); });
    return ids;
  }

 private:
  void Consider(size_t index) {
    const History::Entry& entry = history_.entries()[index];
    if (!pattern_.matches(entry)) return;
    if (pattern_.ids) {
      const Application* id = pattern_.id_of(entry);
      if (pattern_.is_about_present_use && index < std::max(id->use_began, id->cursor)) return;
      if (!matched_.insert(id).second) return;
      // A listener may be given more IDs meanwhile, but counting them after each match is slow.
      if (matched_.size() >= members_) members_ = pattern_.ids->Expand().size();
    }
    found_.push_back(index);
    is_done_ = found_.size() >= members_;
  }

  const History& history_;
  const Pattern& pattern_;
  size_t next_;
  size_t members_ = 1;
  absl::flat_hash_set<const Application*> matched_;
  std::vector<size_t> found_;
  bool is_done_ = false;
};

absl::Status NoneCame(Run& run, const Pattern& pattern, const MatchSearch& search,
                      const std::string& expected) {
  const std::vector<Application*> missing = search.Missing();
  if (missing.empty()) {
    const std::string absent =
        pattern.ids ? absl::StrCat(", and ", pattern.ids->text, " does not exist") : "";
    return FailureWith(absl::StrCat(expected, "; none came", absent),
                       pattern.explain(run, nullptr));
  }
  std::string outcome = "; none came";
  if (!pattern.ids->is_single()) {
    absl::StrAppend(&outcome, " for ", missing.size(), " of ",
                    missing.size() + search.found().size(), ", such as ", missing.front()->name);
  }
  return FailureWith(expected + outcome, pattern.explain(run, missing.front()));
}

template <PatternReader Read>
Step ReadExpect(Arguments& arguments) {
  const Window window = ReadWindow(arguments);
  const Argument as = arguments.Option("as");
  const Pattern pattern = Read(arguments, &as);
  return [=](Run& run) -> absl::Status {
    History& history = run.history();
    const Time start = run.now();
    MatchSearch search(history, pattern);
    WEFT_ASSIGN_OR_RETURN(const bool is_done,
                          run.Await(start + window.within, [&] { return search.IsDone(); }));
    const std::string expected = absl::StrCat("expected ", pattern.text, window.text());
    if (!is_done) return NoneCame(run, pattern, search, expected);

    const History::Entry& entry = history.entries()[search.found().front()];
    if (const Duration delay = entry.event.time - start; window.after && delay < *window.after) {
      const std::string when = delay < Duration::zero()
                                   ? FormatRoughly(-delay) + " before this line began"
                                   : "after " + FormatRoughly(delay);
      run.Blame(entry.event.id);
      return FailureWith(absl::StrCat(expected, "; it came ", when),
                         {run.formatter().Line(entry.event)});
    }
    // The members' lives overlap, so a later line may well be about something between the matches.
    history.cursor = search.found().front() + 1;
    for (const size_t index : search.found()) {
      if (Application* id = history.entries()[index].application) id->cursor = index + 1;
    }
    if (pattern.bind) pattern.bind(run, entry);
    return absl::OkStatus();
  };
}

// A claim that something did not happen must have had the chance to be false.
absl::Status CheckIsKnown(Run& run, const Pattern& pattern, History::Since since) {
  if (!pattern.mad_type || !run.history().HasMissed(*pattern.mad_type, since))
    return absl::OkStatus();
  return Failure(
      absl::StrCat("cannot tell about ", pattern.text,
                   ": some were sent before any line had named that type, and were not kept",
                   since == History::Since::kStart ? "; name it in a line before they are sent"
                                                   : "; put 'sleep 0s' before this line"));
}

absl::Status CheckExists(const Pattern& pattern) {
  if (!pattern.ids || !pattern.ids->Expand().empty()) return absl::OkStatus();
  const std::string& text = pattern.ids->text;
  const std::string advice =
      pattern.ids->names_requests()
          ? absl::StrCat("; to say that no request comes, write 'expect no event ",
                         text.substr(0, text.rfind('.')), " CONNECT_REQUEST'")
          : "";
  return Failure(absl::StrCat(text, " has never existed, so this line could not fail", advice));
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
    WEFT_RETURN_IF_ERROR(CheckIsKnown(run, pattern, History::Since::kLastReturn));
    WEFT_ASSIGN_OR_RETURN(const std::optional<size_t> index,
                          AwaitMatch(run, pattern, history.last_return(), run.now() + duration));
    if (!index) return CheckExists(pattern);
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
    WEFT_RETURN_IF_ERROR(CheckIsKnown(run, pattern, History::Since::kStart));
    const auto& entries = run.history().entries();
    std::vector<size_t> matches;
    size_t next = 0;
    const auto scan = [&] {
      for (; next < entries.size(); ++next) {
        if (pattern.matches(entries[next])) matches.push_back(next);
      }
      return matches.size();
    };
    size_t count = 0;
    size_t counted = 0;  // The number of entries.
    const auto reached = [&] {
      if (std::exchange(counted, entries.size()) != entries.size()) {
        count = pattern.count ? pattern.count(run.history()) : scan();
      }
      // A count of zero is reached from the start, so it must last instead.
      return count >= std::max<uint64_t>(wanted, 1);
    };
    if (!reached() && within > Duration::zero()) {
      WEFT_RETURN_IF_ERROR(run.Await(run.now() + within, reached).status());
    }
    if (count == wanted) return count != 0 ? absl::OkStatus() : CheckExists(pattern);
    scan();
    if (matches.size() > wanted) run.Blame(entries[matches[wanted]].event.id);

    std::vector<std::string> lines =
        matches.empty() ? pattern.explain(run, nullptr) : std::vector<std::string>();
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
