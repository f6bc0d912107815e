#include "scenarios/explore/variations.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "mad/support/status_macros.h"
#include "scenarios/explore/disturbances.h"
#include "scenarios/language/syntax.h"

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

}  // namespace

absl::StatusOr<Plan> WithAbsolutePaths(const Plan& plan) {
  proto::Scenario scenario = *plan.scenario;
  for (proto::Statement& statement : *scenario.mutable_statements())
    MakePathsAbsolute(plan, statement);
  return Plan::Check(std::move(scenario), plan.file);
}

absl::StatusOr<Plan> AsWorkload(const Plan& plan) {
  if (!plan.topology.FirstCabledHostPort()) return LineError(plan.file, 1, "no host has a cable");
  proto::Scenario workload;
  for (proto::Statement statement : plan.scenario->statements()) {
    MakePathsAbsolute(plan, statement);
    if (Plan::Runs(statement)) {
      MakeOptional(statement);
    } else if (!HasWord(statement, 0, "fabric")) {
      continue;
    }
    statement.clear_comment();
    *workload.add_statements() = std::move(statement);
  }
  return Plan::CheckWhatIsValid(std::move(workload), plan.file);
}

absl::StatusOr<Plan> WithDeviations(const Plan& workload,
                                    const std::vector<std::string>& deviations) {
  proto::Scenario scenario;
  for (const proto::Statement& statement : workload.scenario->statements()) {
    *scenario.add_statements() = statement;
    if (Plan::Runs(statement)) continue;
    for (const std::string& line : deviations) {
      WEFT_ASSIGN_OR_RETURN(*scenario.add_statements(), ParseStatement(line));
    }
  }
  return Plan::CheckWhatIsValid(std::move(scenario), workload.file, &workload);
}

absl::StatusOr<Plan> WithRandomFaults(const Plan& workload, uint64_t seed) {
  Draft draft(workload.topology, seed);
  Disturbances disturbances(draft);
  const uint64_t lines = workload.scenario->statements_size();
  const uint64_t faults = draft.random().Between(1, 4);
  for (const proto::Statement& statement : workload.scenario->statements()) {
    if (Plan::Runs(statement) && draft.random().Chance(faults, lines)) disturbances.AddOne();
    draft.Add({PrintStatement(statement)});
  }
  return draft.Finish(workload.file, workload);
}

}  // namespace weft::scenarios
