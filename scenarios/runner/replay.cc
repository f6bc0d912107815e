#include "scenarios/runner/replay.h"

#include <algorithm>
#include <iostream>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "fabric/data/data_plane.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "scenarios/invariants/judge.h"
#include "scenarios/invariants/wind_down.h"
#include "scenarios/language/syntax.h"
#include "scenarios/statements/statements.h"
#include "scenarios/world/programs.h"
#include "traces/file/digest.h"

namespace weft::scenarios {

void Announce(Run& run, uint32_t line, std::string text) {
  run.world().queue().set_cause(0);
  run.world().fabric().Emit(mad::kNoNode, mad::StatementRun{line, std::move(text)});
}

absl::Status RunStatement(const proto::Statement& statement, Scope& scope, Run& run) {
  Announce(run, statement.line(), PrintStatement(statement));
  WEFT_ASSIGN_OR_RETURN(const Step step, Compile(statement, scope));
  run.Blame({});
  absl::Status status = step(run);
  WEFT_RETURN_IF_ERROR(run.CheckInvariants());
  return status;
}

absl::Status CheckFaultsFired(Run& run, uint32_t& line) {
  for (const Run::SetFault& fault : run.faults()) {
    if (fault.optional || run.world().fabric().times_fired(fault.id) != 0) continue;
    line = fault.line;
    return Failure("this fault never fired; set it before its cause, or add optional=1");
  }
  return absl::OkStatus();
}

Outcome OutcomeOf(const Plan& plan, Run& run, const absl::Status& status, uint32_t line) {
  return {.failure = status.ok()
                         ? ""
                         : absl::StrCat(Printable(plan.file), ":", line, ": ", status.message()),
          .failed_line = status.ok() ? 0 : line,
          .blamed = status.ok() ? mad::EventId() : run.blamed(),
          .simulated = run.now().time_since_epoch(),
          .rules = run.judge().verdicts().counts()};
}

namespace {

// An optional line may be missed, so the late data that it names may come at any time.
LateDataChecker::Excuse ProvokedLateData(const Plan& plan, Scope& scope) {
  const auto names = [&scope](const std::string& text, const Application* application) {
    const absl::StatusOr<IdSelector> id = scope.Select(text);
    return application != nullptr && id.ok() && id->Selects(*application);
  };
  return [&plan, names](const Application* receiver, const Application* sender) {
    return std::ranges::any_of(plan.interests.late_data, [&](const Interests::LateData& line) {
      return names(line.receiver, receiver) && (!line.sender || names(*line.sender, sender));
    });
  };
}

// `line` is left at the line that a failure belongs to.
absl::Status RunAll(const Plan& plan, const ReplayOptions& options, Run& run, uint32_t& line) {
  Scope scope(plan.topology, run.world().names(), &run);
  scope.set_file(plan.file);
  scope.files() = FileReader(plan.files);
  run.judge().late_data().set_provoked(ProvokedLateData(plan, scope));
  const absl::Cleanup scope_ends = [&] { run.judge().late_data().set_provoked(nullptr); };
  if (plan.has_programs()) WEFT_RETURN_IF_ERROR(run.PrepareForPrograms(plan.programs));
  if (options.before_first_line) options.before_first_line(run);
  for (const proto::Statement& statement : plan.scenario->statements()) {
    if (!Plan::Runs(statement)) continue;
    line = statement.line();
    WEFT_RETURN_IF_ERROR(RunStatement(statement, scope, run));
    if (line == options.programs.debug_line) {
      WEFT_RETURN_IF_ERROR(run.programs()->Debug(options.programs.debugged));
    }
  }
  WEFT_RETURN_IF_ERROR(CheckFaultsFired(run, line));
  if (options.after_last_line) options.after_last_line();
  run.Blame({});
  Announce(run, 0, "settle");
  WEFT_RETURN_IF_ERROR(Settle(run));
  Announce(run, 0, "tear down");
  return TearDown(run);
}

void FinishPrograms(Programs& programs, const ProgramOptions& options, Outcome& outcome) {
  if (!options.keep.empty()) outcome.keeping = programs.folder().CopyTo(options.keep);
  if (options.debugged.empty() || outcome.passed()) return;
  std::cerr << outcome.failure << '\n';  // The user needs it before gdb's prompt.
  const absl::Status attached = programs.Debug(options.debugged);
  if (!attached.ok()) absl::StrAppend(&outcome.failure, "\n", attached.message());
}

}  // namespace

Outcome Replay(const Plan& plan, const ReplayOptions& options) {
  traces::Digest digest;
  std::vector<mad::EventSink*> sinks = options.sinks;
  if (options.with_digest) sinks.push_back(&digest);
  Run run(plan.topology, fabric::NodeNames(plan.topology), options.seed, plan.interests, sinks);
  run.world().fabric().data_plane().Capture(options.packet_sinks);
  uint32_t line = 1;
  const absl::Status status = RunAll(plan, options, run, line);
  if (options.at_end) options.at_end();
  Outcome outcome = OutcomeOf(plan, run, status, line);
  if (options.with_digest) outcome.digest = digest.hex();
  if (run.programs() != nullptr) FinishPrograms(*run.programs(), options.programs, outcome);
  return outcome;
}

}  // namespace weft::scenarios
