#include "scenarios/runner/plan.h"

#include <filesystem>
#include <optional>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "fabric/topology/generators.h"
#include "fabric/topology/load.h"
#include "fabric/topology/reader.h"
#include "mad/support/paths.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "scenarios/language/syntax.h"
#include "scenarios/statements/statements.h"

namespace weft::scenarios {
namespace {

absl::Status ReadFabricFile(const proto::Statement& statement, Plan& plan) {
  if (statement.options_size() != 1 || statement.options(0).key() != "path") {
    return absl::InvalidArgumentError("'fabric file' takes path=, and nothing else");
  }
  plan.file_options.emplace(statement.line(), "path");
  const std::string path = PathBeside(plan.file, statement.options(0).value().text());
  FileReader files(plan.files);
  WEFT_ASSIGN_OR_RETURN(const TextFile file, files.Read(path, TextKind::kPasted));
  plan.files = files.texts();
  WEFT_ASSIGN_OR_RETURN(plan.topology, fabric::ParseTopology(file));
  return absl::OkStatus();
}

absl::Status ReadFabric(const proto::Statement& statement, Plan& plan) {
  if (!plan.topology.nodes().empty())
    return absl::InvalidArgumentError("a scenario has one fabric");
  if (statement.words_size() != 2) {
    return absl::InvalidArgumentError(
        absl::StrCat("'fabric' needs one of file, ", absl::StrJoin(fabric::GeneratorNames(), ", "),
                     ", and then key=value, as in 'fabric star hosts=3'"));
  }
  if (absl::EqualsIgnoreCase(statement.words(1).text(), "file"))
    return ReadFabricFile(statement, plan);
  std::vector<fabric::GeneratorParameter> parameters;
  for (const proto::Option& option : statement.options()) {
    parameters.push_back({option.key(), option.value().text()});
  }
  WEFT_ASSIGN_OR_RETURN(plan.topology, fabric::Generate(statement.words(1).text(), parameters));
  return absl::OkStatus();
}

absl::Status ReadCaption(const proto::Statement& statement, Plan& plan) {
  if (statement.words_size() != 2 || !statement.options().empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", statement.words(0).text(), "' takes one text, in quotes"));
  }
  if (HasWord(statement, 0, "title")) plan.title = statement.words(1).text();
  return absl::OkStatus();
}

// Reads the lines in order, so that the first mistake is the one reported.
class PlanChecker {
 public:
  explicit PlanChecker(Plan& plan, const Plan* same_fabric = nullptr)
      : plan_(plan), same_fabric_(same_fabric) {}

  absl::Status Read(const proto::Statement& statement) {
    if (statement.words().empty()) return absl::OkStatus();
    if (HasWord(statement, 0, "fabric")) {
      if (same_fabric_ != nullptr) {
        plan_.topology = same_fabric_->topology;
        plan_.files = same_fabric_->files;
      } else {
        WEFT_RETURN_IF_ERROR(ReadFabric(statement, plan_));
      }
      scope_.emplace(plan_.topology, names_.emplace(plan_.topology), nullptr);
      scope_->set_file(plan_.file);
      scope_->files() = FileReader(plan_.files);
      return absl::OkStatus();
    }
    if (!Plan::Runs(statement)) return ReadCaption(statement, plan_);
    if (scope_) return Compile(statement, *scope_).status();
    WEFT_RETURN_IF_ERROR(CheckVerb(statement));
    return absl::InvalidArgumentError(
        "this needs a fabric; put a line such as 'fabric star hosts=3' before it");
  }

  // `scenario` is the lines that were read.
  absl::StatusOr<Plan> Finish(proto::Scenario scenario) {
    if (!scope_) return LineError(plan_.file, 1, "the scenario has no 'fabric' line");
    plan_.interests = scope_->interests();
    plan_.interests.are_complete = true;
    plan_.programs = scope_->programs();
    plan_.warnings = scope_->warnings();
    plan_.files.insert(scope_->files().texts().begin(), scope_->files().texts().end());
    plan_.file_options.insert(scope_->file_options().begin(), scope_->file_options().end());
    plan_.text = PrintScenario(scenario);
    plan_.scenario = std::make_shared<const proto::Scenario>(std::move(scenario));
    return std::move(plan_);
  }

 private:
  Plan& plan_;
  const Plan* const same_fabric_;
  std::optional<fabric::NodeNames> names_;
  std::optional<Scope> scope_;
};

}  // namespace

absl::StatusOr<Plan> Plan::Load(const std::string& path) {
  WEFT_ASSIGN_OR_RETURN(const TextFile file, TextFile::Read(path));
  return Parse(file);
}

absl::StatusOr<Plan> Plan::Parse(const TextFile& file, FileTexts files) {
  WEFT_ASSIGN_OR_RETURN(proto::Scenario scenario, ParseScenario(file));
  return Check(std::move(scenario), file.name(), std::move(files));
}

absl::StatusOr<Plan> Plan::Check(proto::Scenario scenario, const std::string& file,
                                 FileTexts files) {
  Plan plan{.file = file, .files = std::move(files)};
  PlanChecker checker(plan);
  for (const proto::Statement& statement : scenario.statements()) {
    if (const absl::Status status = checker.Read(statement); !status.ok()) {
      return LineError(file, static_cast<int>(statement.line()), status.message());
    }
  }
  return checker.Finish(std::move(scenario));
}

absl::StatusOr<Plan> Plan::CheckWhatIsValid(proto::Scenario scenario, const std::string& file,
                                            const Plan* same_fabric) {
  // A line with a mistake may still declare a name, so the rest is checked again without it.
  for (std::vector<std::string> mistakes;;) {
    Plan plan{.file = file, .mistakes = mistakes};
    PlanChecker checker(plan, same_fabric);
    proto::Scenario valid;
    for (proto::Statement& statement : *scenario.mutable_statements()) {
      statement.set_line(valid.statements_size() + 1);
      if (const absl::Status status = checker.Read(statement); status.ok()) {
        *valid.add_statements() = std::move(statement);
      } else {
        mistakes.emplace_back(status.message());
      }
    }
    if (valid.statements_size() == scenario.statements_size())
      return checker.Finish(std::move(valid));
    scenario = std::move(valid);
  }
}

absl::StatusOr<Plan> Plan::OfFabric(const std::string& fabric) {
  if (std::error_code error; fabric == "-" || std::filesystem::is_fifo(fabric, error)) {
    return absl::InvalidArgumentError(
        "a scenario names its fabric, so that cannot be standard input or a pipe; save it first");
  }
  // This words its errors for the command line.
  WEFT_ASSIGN_OR_RETURN(const fabric::Topology topology, fabric::LoadFabric(fabric));
  if (!topology.FirstCabledHostPort()) {
    return absl::InvalidArgumentError(absl::StrCat(Printable(fabric), ": no host has a cable"));
  }
  const std::string line = !fabric::NamesFile(fabric)
                               ? absl::StrReplaceAll(fabric, {{":", " "}, {",", " "}})
                               : "file path=" + Quoted(std::filesystem::absolute(fabric).string());
  WEFT_ASSIGN_OR_RETURN(const TextFile file, TextFile::FromMemory("fabric.weft", "fabric " + line));
  return Parse(file);
}

bool Plan::Runs(const proto::Statement& statement) {
  return !statement.words().empty() && !HasWord(statement, 0, "title") &&
         !HasWord(statement, 0, "source") && !HasWord(statement, 0, "fabric");
}

}  // namespace weft::scenarios
