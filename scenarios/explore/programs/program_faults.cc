#include "scenarios/explore/programs/program_faults.h"

#include "scenarios/language/syntax.h"

namespace weft::scenarios {
namespace {

// Short, since a finding shows it.
std::string AnySchedule(Draft& draft) { return "schedule seed=" + draft.NumberBetween(1, 999'999); }

// A handler needs a few microseconds to get anywhere, and a stall can hold it for milliseconds.
std::string AnyWaitForTimer(Draft& draft, const std::string& program) {
  const std::string skip = draft.OneOf({"", "", "", " skip=1", " skip=2", " skip=3"});
  const std::string early = draft.NumberBetween(1, uint64_t{16} << 2 * draft.random().Below(4));
  return absl::StrCat("await timer ", program, skip, " early=", early, "us optional=1");
}

}  // namespace

uint32_t LineOfFirstProgram(const Plan& workload) {
  for (const proto::Statement& statement : workload.scenario->statements()) {
    if (HasWord(statement, 0, "program")) return statement.line();
  }
  return 0;
}

std::set<NodeId> NodesOfNeededPrograms(const Plan& workload, uint32_t restore_line) {
  std::set<NodeId> nodes;
  for (const proto::Statement& statement : workload.scenario->statements()) {
    if (statement.line() < restore_line) continue;
    for (const proto::Value& word : statement.words()) {
      const auto found = workload.programs.nodes_without_restart.find(word.text());
      if (found != workload.programs.nodes_without_restart.end()) nodes.insert(found->second);
    }
  }
  return nodes;
}

void AddSchedules(const Plan& workload, uint32_t last_line, Draft& draft,
                  std::map<uint32_t, std::vector<std::string>>& added) {
  sim::Random& random = draft.random();
  // A race between threads needs no fault, and a fault often keeps a program from reaching it.
  if (random.Chance(1, 3)) added.clear();
  const bool disturbs_from_the_start = random.Chance(1, 2);
  std::vector<std::string> started;
  for (const proto::Statement& statement : workload.scenario->statements()) {
    if (statement.line() > last_line) break;
    std::vector<std::string>& lines = added[statement.line()];
    // A schedule that begins at the line that matters outlasts the shrinking of those before it.
    if (HasWord(statement, 0, "signal")) {
      if (random.Chance(2, 3)) lines.push_back(AnyWaitForTimer(draft, statement.words(1).text()));
      if (random.Chance(3, 4)) lines.push_back(AnySchedule(draft));
    } else if (!started.empty() && !lines.empty() && random.Chance(1, 6)) {
      lines.insert(lines.end() - 1, AnyWaitForTimer(draft, draft.OneOf(started)));
    }
    if (!HasWord(statement, 0, "program")) continue;
    if (started.empty() ? disturbs_from_the_start : random.Chance(1, 3))
      lines.push_back(AnySchedule(draft));
    started.push_back(statement.words(1).text());
  }
}

}  // namespace weft::scenarios
