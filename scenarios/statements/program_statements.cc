// Unmodified programs in virtual time: starting them, signals, their schedule, and what they do.
#include <algorithm>
#include <csignal>
#include <cstring>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "programs/time/executable.h"
#include "scenarios/statements/statements.h"
#include "scenarios/world/programs.h"

namespace weft::scenarios {
namespace {

// Blanks part words, and quotes of either kind join them. Nothing else is special.
std::vector<std::string> ReadWords(Arguments& arguments, const Argument& option) {
  std::vector<std::string> words;
  bool is_in_word = false;
  char quote = '\0';
  for (const char c : option.Text()) {
    if (c == '\0') arguments.Fail("a command cannot hold a zero byte");
    const bool is_blank = quote == '\0' && absl::ascii_isspace(c);
    if (!is_blank && !is_in_word) words.emplace_back();
    is_in_word = !is_blank;
    if (quote == '\0' ? c == '\'' || c == '"' : c == quote) {
      quote = quote == '\0' ? c : '\0';
    } else if (is_in_word) {
      words.back().push_back(c);
    }
  }
  if (quote != '\0')
    arguments.Fail(absl::StrCat("a quote is not closed in ", Quoted(option.Text())));
  return words;
}

void ReadCommand(Arguments& arguments, ProgramSpec& spec) {
  const Argument run = arguments.Required("run");
  spec.arguments = ReadWords(arguments, run);
  if (!run) return;
  if (spec.arguments.empty()) return arguments.Fail("run= needs a command");
  const std::string& command = spec.arguments.front();
  if (const std::string* path = programs::FindAllowedCommand(command)) {
    spec.path = *path;
    return;
  }
  arguments.Fail(absl::StrCat("this line would run the command ", Quoted(command),
                              "; `weft run` and `weft explore` do so with --allow ",
                              QuotedIfNeeded(command)));
}

void ReadSurroundings(Arguments& arguments, ProgramSpec& spec) {
  for (const std::string& setting : ReadWords(arguments, arguments.Option("env"))) {
    const std::vector<std::string> parts = absl::StrSplit(setting, absl::MaxSplits('=', 1));
    if (parts.size() != 2 || parts[0].empty()) {
      return arguments.Fail(absl::StrCat("env= takes NAME=VALUE, not ", Quoted(setting)));
    }
    // With these a scenario could load code that nobody has allowed, or leave virtual time.
    for (const char* prefix : {"LD_", "GLIBC_", "GCONV_", "WEFT_"}) {
      if (absl::StartsWith(setting, prefix))
        arguments.Fail(absl::StrCat("env= cannot set ", Printable(parts[0])));
    }
    spec.variables[parts[0]] = parts[1];
  }
  const std::optional<std::string> path = arguments.Path("file");
  if (!path) return;
  const absl::StatusOr<TextFile> file = arguments.scope().files().Read(*path, TextKind::kPasted);
  if (!file.ok()) return arguments.Fail(file.status().message());
  spec.files[std::filesystem::path(*path).filename()] = arguments.scope().files().texts().at(*path);
}

Step ReadProgram(Arguments& arguments) {
  ProgramSpec spec{.name = arguments.Word("a name for the program").Text()};
  if (!std::ranges::all_of(spec.name,
                           [](char c) { return absl::ascii_isalnum(c) || c == '_' || c == '-'; })) {
    arguments.Fail("a program's name holds only letters, digits, '_' and '-'");
  }
  const Scope& scope = arguments.scope();
  const Place on = arguments.Required("on").EndPlace();
  spec.port = on.port ? fabric::PortRef{on.node, *on.port} : scope.topology().DefaultPort(on.node);
  spec.place = scope.node_names()[on.node];
  if (on.port) absl::StrAppend(&spec.place, ":", int{*on.port});
  spec.restarts = arguments.Option("restart").Flag();
  ReadCommand(arguments, spec);
  ReadSurroundings(arguments, spec);
  arguments.scope().programs().names.insert(spec.name);
  if (!spec.restarts) arguments.scope().programs().nodes_without_restart[spec.name] = on.node;
  return [spec](Run& run) {
    if (run.programs() == nullptr) return Failure("only a scenario can start a program");
    return run.programs()->Start(spec);
  };
}

std::string ReadProgramName(Arguments& arguments) {
  const Argument word = arguments.Word("a program's name");
  const std::set<std::string>& names = arguments.scope().programs().names;
  if (word && !names.contains(word.Text())) {
    arguments.Fail(absl::StrCat("no line before this one starts a program ", Quoted(word.Text()),
                                DidYouMean(word.Text(), std::vector(names.begin(), names.end()))));
  }
  return word.Text();
}

absl::Status NotRunning(const Programs::Entry& entry) {
  const programs::ProgramRecord& record = entry.record;
  return Failure(absl::StrCat(record.name, " does not run; it ",
                              record.end ? record.end->text : "never started", record.LastWords()));
}

int ReadSignalNumber(Arguments& arguments) {
  const Argument word = arguments.Word("a signal, such as TERM");
  const std::string upper = absl::AsciiStrToUpper(word.Text());
  const absl::string_view wanted = absl::StripPrefix(upper, "SIG");
  std::vector<std::string> names;
  for (int signal = 1; signal <= SIGRTMAX; ++signal) {
    const char* name = sigabbrev_np(signal);
    if (name == nullptr && signal < SIGRTMIN) continue;
    names.push_back(name != nullptr      ? name
                    : signal == SIGRTMIN ? "RTMIN"
                    : signal == SIGRTMAX ? "RTMAX"
                                         : absl::StrCat("RTMIN+", signal - SIGRTMIN));
    if (wanted == names.back() || (wanted == "IO" && signal == SIGIO)) return signal;
  }
  if (word)
    arguments.Fail(
        absl::StrCat("there is no signal ", Quoted(word.Text()), DidYouMean(wanted, names)));
  return SIGTERM;
}

Step ReadSignal(Arguments& arguments) {
  const std::string name = ReadProgramName(arguments);
  return [name, signal = ReadSignalNumber(arguments)](Run& run) {
    programs::Program* program = run.programs()->Running(name);
    if (program == nullptr) return NotRunning(*run.programs()->Find(name));
    program->Signal(signal);
    return absl::OkStatus();
  };
}

Step ReadSchedule(Arguments& arguments) {
  return [seed = arguments.Required("seed").NumberBetween(1, UINT64_MAX, 1)](Run& run) {
    if (run.programs() == nullptr) return Failure("the scenario has no program to schedule");
    run.programs()->Disturb(seed);
    return absl::OkStatus();
  };
}

Step ReadAwaitTimer(Arguments& arguments) {
  const std::string name = ReadProgramName(arguments);
  const uint64_t skip = arguments.Option("skip").Number(16);
  const Duration early = arguments.Option("early").Time();
  const Duration within = arguments.Option("within").Time(std::chrono::minutes(1));
  return [=](Run& run) -> absl::Status {
    const Time limit = run.now() + within;
    const auto next_timer = [&] {
      const programs::Program* program = run.programs()->Running(name);
      return program == nullptr ? Time::min() : program->next_timer().value_or(Time::max());
    };
    for (uint64_t passed = 0; run.now() < limit;) {
      const Time timer = next_timer();
      if (timer == Time::min()) return NotRunning(*run.programs()->Find(name));
      const Time goal = std::min(passed < skip ? limit : timer - early, limit);
      WEFT_ASSIGN_OR_RETURN(const bool has_changed, run.Await(std::max(goal, run.now()), [&] {
        return next_timer() != timer;
      }));
      if (!has_changed && goal < limit) return absl::OkStatus();
      if (run.now() + std::chrono::nanoseconds(lockstep::kMostLead) >= timer) ++passed;
    }
    return Failure(
        absl::StrCat("no such timer of ", name, " came within ", FormatDuration(within)));
  };
}

// What a program that has not met an expectation is doing. Stacks are dear, so a line that may fail
// goes without.
std::string StateOf(Run& run, const Programs::Entry& entry, bool with_stacks) {
  const programs::ProgramRecord& record = entry.record;
  if (record.end) run.Blame(record.end->event);
  programs::Program* program = run.programs()->Running(record.name);
  if (program == nullptr) {
    return absl::StrCat("it ", record.end ? record.end->text : "never started", record.LastWords());
  }
  return absl::StrCat("it still runs", record.LastWords(), with_stacks ? program->Stacks() : "");
}

Step ReadExpectExit(Arguments& arguments) {
  const std::string name = ReadProgramName(arguments);
  const Argument given = arguments.Option("status");
  const std::optional<int> status =
      given.Is("any") ? std::nullopt : std::optional(static_cast<int>(given.Number(8)));
  if (status) arguments.scope().programs().expected_exits.emplace(name, *status);
  const Window window = ReadWindow(arguments);
  const bool is_optional = arguments.Option("optional").Flag();
  return [=](Run& run) -> absl::Status {
    Programs::Entry& entry = *run.programs()->Find(name);
    const auto state = [&] { return StateOf(run, entry, !is_optional); };
    absl::Status ended = AwaitCondition(
        run, window, name + " to exit", [&] { return entry.record.end.has_value(); }, state);
    entry.is_awaited = !entry.record.end;
    if (!ended.ok()) return ended;
    if (!status || entry.record.end->status == status) return absl::OkStatus();
    return Failure(
        absl::StrCat("expected ", name, " to exit with status ", *status, "; ", state()));
  };
}

Step ReadExpectOutput(Arguments& arguments) {
  const std::string name = ReadProgramName(arguments);
  const Argument contains = arguments.Required("contains");
  const std::string text = contains.Text();
  if (contains && text.empty()) arguments.Fail("every line contains=\"\"; give some text");
  const Window window = ReadWindow(arguments);
  const bool is_optional = arguments.Option("optional").Flag();
  return [=](Run& run) {
    Programs::Entry& entry = *run.programs()->Find(name);
    size_t next = entry.lines_seen;
    uint64_t start = entry.starts;
    const auto is_printed = [&] {
      if (std::exchange(start, entry.starts) != start) next = 0;
      while (next < entry.record.output.size()) {
        if (!absl::StrContains(entry.record.output[next++], text)) continue;
        entry.lines_seen = next;
        return true;
      }
      return false;
    };
    return AwaitCondition(run, window, absl::StrCat("a line of ", name, " with ", Quoted(text)),
                          is_printed,
                          [&] { return "none came, and " + StateOf(run, entry, !is_optional); });
  };
}

}  // namespace

std::vector<Verb> ProgramVerbs() {
  constexpr Verb::Kind kAction = Verb::Kind::kAction;
  constexpr Verb::Kind kWait = Verb::Kind::kWait;
  return {{"program", kAction, ReadProgram},      {"signal", kAction, ReadSignal},
          {"schedule", kAction, ReadSchedule},    {"await timer", kWait, ReadAwaitTimer},
          {"expect exit", kWait, ReadExpectExit}, {"expect output", kWait, ReadExpectOutput}};
}

}  // namespace weft::scenarios
