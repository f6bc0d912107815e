#include "scenarios/explore/variations.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <utility>

#include "absl/strings/strip.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "scenarios/explore/aimed_faults.h"
#include "scenarios/explore/programs/program_faults.h"
#include "scenarios/language/syntax.h"
#include "scenarios/runner/replay.h"
#include "scenarios/runner/run.h"

namespace weft::scenarios {
namespace {

void MakeOptional(proto::Statement& statement) {
  auto& options = *statement.mutable_options();
  options.erase(std::remove_if(options.begin(), options.end(),
                               [](const proto::Option& o) {
                                 return o.key() == "fails" || o.key() == "optional";
                               }),
                options.end());
  proto::Option& optional = *statement.add_options();
  optional.set_key("optional");
  optional.mutable_value()->set_text("1");
}

// A finding is saved in another folder than its workload.
void MakePathsAbsolute(const Plan& plan, proto::Statement& statement) {
  for (proto::Option& option : *statement.mutable_options()) {
    if (!plan.file_options.contains({statement.line(), option.key()})) continue;
    proto::Value& path = *option.mutable_value();
    path.set_text(std::filesystem::absolute(plan.file).parent_path() / path.text());
    path.set_quoted(true);
  }
}

// Counts the statements from the first `restore` on.
size_t LinesInForce(const Plan& plan) {
  const uint32_t first = LineOfRestore(plan).value_or(UINT32_MAX);
  return std::ranges::count_if(plan.scenario->statements(), [&](const proto::Statement& statement) {
    return statement.line() >= first && Plan::Runs(statement);
  });
}

// The key is the number of the line that they go before.
using AddedLines = std::map<uint32_t, std::vector<std::string>>;

absl::StatusOr<Plan> WithAddedLines(const Plan& workload, const AddedLines& added) {
  proto::Scenario scenario;
  for (const proto::Statement& statement : workload.scenario->statements()) {
    if (const auto before = added.find(statement.line()); before != added.end()) {
      for (const std::string& line : before->second) {
        proto::Statement& fault = *scenario.add_statements();
        WEFT_ASSIGN_OR_RETURN(fault, ParseStatement(line));
        fault.set_comment(std::string(kAddedLine));
      }
    }
    *scenario.add_statements() = statement;
  }
  return Plan::CheckWhatIsValid(std::move(scenario), workload.file, &workload);
}

// A breakdown is undone after a while, or some lines later, or not at all.
AddedLines PlaceFaults(const std::vector<AimedFault>& faults, uint32_t last_line, Draft& draft) {
  std::map<uint32_t, std::vector<std::pair<Duration, std::string>>> timed;
  for (const AimedFault& fault : faults) {
    const Duration after = fault.after.value_or(Duration::zero());
    timed[fault.stretch].emplace_back(after, fault.line);
    if (fault.undo.empty() || draft.random().Chance(1, 3)) continue;
    if (fault.stretch < last_line && draft.random().Chance(1, 2)) {
      const auto line = static_cast<uint32_t>(draft.random().Between(fault.stretch + 1, last_line));
      timed[line].emplace_back(Duration::zero(), fault.undo);
    } else {
      timed[fault.stretch].emplace_back(after + draft.AnyTime(), fault.undo);
    }
  }
  AddedLines added;
  for (auto& [line, lines] : timed) added[line] = WithSleeps(std::move(lines));
  return added;
}

class LineRehearser final : public mad::EventSink {
 public:
  LineRehearser(Rehearsal& rehearsal, uint32_t first_line, uint32_t end_line)
      : rehearsal_(rehearsal), first_line_(first_line), end_line_(end_line) {}

  void OnEvent(const mad::Event& event) override {
    const auto* statement = std::get_if<mad::StatementRun>(&event.body);
    if (statement == nullptr) return rehearsal_.OnEvent(event);
    if (statement->line == 0 || statement->line >= end_line_) {
      return rehearsal_.EndStretch(event.time);
    }
    if (statement->line >= first_line_) rehearsal_.BeginStretch(statement->line, event.time);
  }

 private:
  Rehearsal& rehearsal_;
  const uint32_t first_line_;
  const uint32_t end_line_;
};

}  // namespace

std::optional<uint32_t> LineOfRestore(const Plan& plan) {
  for (const proto::Statement& statement : plan.scenario->statements()) {
    if (HasWord(statement, 0, "restore")) return statement.line();
  }
  return std::nullopt;
}

absl::StatusOr<Plan> WithAbsolutePaths(const Plan& plan) {
  proto::Scenario scenario = *plan.scenario;
  for (proto::Statement& statement : *scenario.mutable_statements())
    MakePathsAbsolute(plan, statement);
  return Plan::Check(std::move(scenario), plan.file);
}

absl::StatusOr<Plan> AsWorkload(const Plan& plan) {
  if (!plan.topology.FirstCabledHostPort()) return LineError(plan.file, 1, "no host has a cable");
  const uint32_t restore = LineOfRestore(plan).value_or(UINT32_MAX);
  proto::Scenario scenario;
  for (proto::Statement statement : plan.scenario->statements()) {
    if (!Plan::Runs(statement) && !HasWord(statement, 0, "fabric")) continue;
    MakePathsAbsolute(plan, statement);
    if (Plan::Runs(statement) && statement.line() < restore) MakeOptional(statement);
    statement.clear_comment();
    *scenario.add_statements() = std::move(statement);
  }
  WEFT_ASSIGN_OR_RETURN(Plan workload, Plan::CheckWhatIsValid(std::move(scenario), plan.file));
  if (LinesInForce(workload) == LinesInForce(plan)) return workload;
  return LineError(plan.file, static_cast<int>(restore),
                   "a line after 'restore' holds only if a call before it fails, and a fault may "
                   "let that call succeed; give the later line's ID a name of its own");
}

Rehearsal Rehearse(const Plan& workload) {
  Rehearsal rehearsal;
  // A run with programs is dear, and a fault that is over before they start tests none of them.
  LineRehearser rehearser(rehearsal, LineOfFirstProgram(workload),
                          LineOfRestore(workload).value_or(UINT32_MAX));
  const auto watch_data = [&](Run& run) {
    run.world().fabric().WatchData(
        [&](fabric::Fault::Target target, NodeId from, std::optional<NodeId> to) {
          rehearsal.OnSent(SendingKind::Of(target), from, to, run.now());
        });
  };
  Replay(workload, {.sinks = {&rehearser}, .with_digest = false, .before_first_line = watch_data});
  return rehearsal;
}

absl::StatusOr<Plan> WithDeviations(const Plan& workload,
                                    const std::vector<std::string>& deviations) {
  // These are the lines that follow the fabric and each `heal`.
  std::vector<uint32_t> places;
  for (const proto::Statement& statement : workload.scenario->statements()) {
    if (HasWord(statement, 0, "fabric") || HasWord(statement, 0, "heal")) {
      places.push_back(statement.line() + 1);
    }
  }
  AddedLines added;
  for (const std::string& deviation : deviations) {
    WEFT_ASSIGN_OR_RETURN(const proto::Statement statement, ParseStatement(deviation));
    const uint64_t heals = ParseNumber(absl::StripPrefix(statement.comment(), "#")).value_or(0);
    added[places.at(heals)].push_back(deviation);
  }
  return WithAddedLines(workload, added);
}

absl::StatusOr<Plan> WithRandomFaults(const Plan& workload, const Rehearsal& rehearsal,
                                      uint64_t seed) {
  Draft draft(workload.topology, seed);
  const uint32_t last_line = LineOfRestore(workload).value_or(workload.scenario->statements_size());
  const size_t lines_in_force = LinesInForce(workload);
  // A line that calls an ID is left out once that ID's node has rebooted. No line after `restore`
  // may be, so such faults are drawn anew. Losses alone take no ID away.
  constexpr int kDraws = 4;
  for (int draw = 1;; ++draw) {
    const Aim aim{draw < kDraws ? FaultRange::kAny : FaultRange::kLossy,
                  draft.random().Between(1, 4),
                  NodesOfNeededPrograms(workload, LineOfRestore(workload).value_or(UINT32_MAX))};
    const std::vector<AimedFault> faults = AimFaults(rehearsal, workload.topology, draft, aim);
    AddedLines added = PlaceFaults(faults, last_line, draft);
    if (workload.has_programs()) AddSchedules(workload, last_line, draft, added);
    absl::StatusOr<Plan> plan = WithAddedLines(workload, added);
    if (!plan.ok() || LinesInForce(*plan) == lines_in_force) return plan;
  }
}

}  // namespace weft::scenarios
