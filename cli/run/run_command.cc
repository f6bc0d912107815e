#include "cli/run/run_command.h"

#include <chrono>
#include <iostream>
#include <optional>
#include <sstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "cli/json.h"
#include "cli/rules_json.h"
#include "cli/run/jobs.h"
#include "cli/run/junit_file.h"
#include "cli/run/program_options.h"
#include "cli/run/run_on_hardware.h"
#include "cli/run/why.h"
#include "mad/support/output_file.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "programs/time/executable.h"
#include "scenarios/runner/repeat.h"
#include "scenarios/runner/trace_header.h"
#include "traces/analysis/cause_graph.h"
#include "traces/text/junit.h"
#include "traces/text/ladder.h"

namespace weft::cli {
namespace {

using scenarios::Outcome;
using scenarios::Plan;

absl::Status CheckOutputsOfRun(const RunFlags& flags, const std::vector<Job>& jobs) {
  if (flags.recording.any() && jobs.size() > 1) {
    return absl::InvalidArgumentError(absl::StrCat(
        "--trace, --pcap and --html record one scenario, but ", jobs.size(), " were given"));
  }
  std::vector<std::string> inputs = flags.paths;
  for (const Job& job : jobs) {
    inputs.push_back(job.plan.file);
    for (const auto& [path, text] : job.plan.files) inputs.push_back(path);
  }
  return flags.recording.Check(inputs, {flags.junit});
}

// Returns nothing for a simulated run.
absl::StatusOr<std::optional<HardwareRunner>> OpenHardware(const RunFlags& flags,
                                                           const std::vector<Job>& jobs) {
  WEFT_RETURN_IF_ERROR(flags.port.hardware.Validate());
  if (flags.port.hardware.on_hardware()) {
    if (flags.seed) return absl::InvalidArgumentError("--seed is only for a simulated run");
    return HardwareRunner::Open(jobs, flags.port, flags.on);
  }
  if (flags.on.empty() && flags.port.is_default()) return std::optional<HardwareRunner>();
  return absl::InvalidArgumentError(
      "--on, --peer and the other flags of a real port need --backend umad");
}

absl::StatusOr<Outcome> ReplayOn(HardwareRunner* hardware, const Plan& plan,
                                 const scenarios::ReplayOptions& options) {
  if (hardware != nullptr) return hardware->Replay(plan, options);
  return scenarios::Replay(plan, options);
}

// The settling and teardown after the last line are shown only if they are what failed.
absl::StatusOr<Outcome> ReplayWithLadder(HardwareRunner* hardware, const Plan& plan,
                                         const fabric::NodeNames& names,
                                         scenarios::ReplayOptions options) {
  std::ostream out(std::cout.rdbuf());
  std::stringbuf wind_down;
  const auto ladder = traces::Ladder::Create(names.all(), out);
  options.sinks.push_back(ladder.get());
  options.after_last_line = [&] {
    ladder->Flush();
    out.rdbuf(&wind_down);
  };
  WEFT_ASSIGN_OR_RETURN(Outcome outcome, ReplayOn(hardware, plan, options));
  ladder->Flush();
  std::cout << (outcome.passed() ? "" : wind_down.str()) << '\n';
  return outcome;
}

absl::StatusOr<Outcome> ReplayOne(HardwareRunner* hardware, const Plan& plan, const RunFlags& flags,
                                  scenarios::ReplayOptions options, bool show_ladder) {
  const fabric::NodeNames names(plan.topology);
  traces::TraceHeader header = scenarios::HeaderOf(plan.topology, options.seed);
  header.scenario_file = plan.file;
  header.scenario_text = plan.text;
  header.files = plan.files;
  WEFT_ASSIGN_OR_RETURN(Recording recording, Recording::Start(flags.recording, header));
  options.sinks = recording.sinks();
  options.packet_sinks = recording.packet_sinks();
  traces::CauseGraph causes(names.all());  // A run on hardware cannot be repeated.
  if (hardware != nullptr) options.sinks.push_back(&causes);
  WEFT_ASSIGN_OR_RETURN(Outcome outcome, show_ladder
                                             ? ReplayWithLadder(hardware, plan, names, options)
                                             : ReplayOn(hardware, plan, options));
  // What is done in gdb can change a run.
  if (flags.gdb.empty()) scenarios::ConfirmFailure(plan, options.seed, outcome);
  if (!flags.json) {
    std::cout << absl::StrFormat("%s %s  %s%s%s\n", outcome.passed() ? "PASS" : "FAIL",
                                 hardware != nullptr ? "on hardware" : outcome.digest,
                                 Printable(plan.file), plan.title.empty() ? "" : "  ",
                                 Printable(plan.title))
              << std::flush;
  }
  const absl::Status recorded = recording.Finish(
      {outcome.digest, outcome.passed(), outcome.failure, outcome.failed_line, outcome.blamed});
  if (!outcome.passed()) {
    outcome.failure += hardware != nullptr
                           ? traces::FormatWhy(causes.ExplainFailure(outcome.blamed))
                           : WhyItFailed(plan, options.seed, outcome.blamed);
    std::cerr << outcome.failure << '\n';
  }
  WEFT_RETURN_IF_ERROR(recorded);
  WEFT_RETURN_IF_ERROR(outcome.keeping);
  return outcome;
}

absl::StatusOr<ExitStatus> ReplayAll(const RunFlags& flags, std::vector<traces::JUnitCase>& cases) {
  WEFT_RETURN_IF_ERROR(programs::AllowCommands(flags.allow));
  WEFT_ASSIGN_OR_RETURN(std::vector<Job> jobs, LoadJobs(flags.paths, flags.seed));
  WEFT_RETURN_IF_ERROR(CheckOutputsOfRun(flags, jobs));
  WEFT_ASSIGN_OR_RETURN(std::optional<HardwareRunner> hardware, OpenHardware(flags, jobs));
  WEFT_ASSIGN_OR_RETURN(const scenarios::ProgramOptions programs, ReadProgramOptions(flags, jobs));
  const bool show_ladder = jobs.size() == 1 && !flags.json && !flags.quiet;
  Json results = Json::array();
  scenarios::RuleTotals all_rules;
  size_t failures = 0;
  std::optional<CrashWitness> witness;
  if (!hardware) witness.emplace(jobs);
  for (size_t index = 0; index < jobs.size(); ++index) {
    auto& [plan, seed] = jobs[index];
    if (hardware) seed = hardware->DrawSeed();
    const auto start = std::chrono::steady_clock::now();
    scenarios::ReplayOptions options{.seed = seed, .programs = programs};
    if (witness) CrashWitness::Watch(index, options);
    WEFT_ASSIGN_OR_RETURN(const Outcome outcome, ReplayOne(hardware ? &*hardware : nullptr, plan,
                                                           flags, options, show_ladder));
    failures += outcome.passed() ? 0 : 1;
    using Result = traces::JUnitCase::Result;
    cases.push_back(
        {plan.file, plan.title, outcome.passed() ? Result::kPassed : Result::kFailed,
         outcome.failure,
         std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count()});
    results.push_back({{"file", plan.file},
                       {"title", plan.title},
                       {"seed", seed},
                       {"passed", outcome.passed()},
                       {"digest", outcome.digest},
                       {"simulated_seconds", outcome.simulated_seconds()}});
    const scenarios::RuleTotals rules = scenarios::TotalsOf(outcome.rules);
    scenarios::AddTotals(rules, all_rules);
    results.back()["rules"] = RulesToJson(rules);
    if (!outcome.passed()) results.back()["failure"] = outcome.failure;
    if (hardware) results.back()["notes"] = hardware->notes();
    if (hardware && hardware->interrupted()) break;
  }
  WEFT_RETURN_IF_ERROR(WriteJUnit(flags.junit, cases));
  if (flags.coverage && !flags.json) std::cout << scenarios::FormatRuleTotals(all_rules);
  if (flags.json) {
    PrintJson(
        {{"seed", jobs.front().seed}, {"scenarios", results}, {"rules", RulesToJson(all_rules)}});
  } else if (jobs.size() > 1) {
    std::cout << cases.size() - failures << " passed, " << failures << " failed\n";
  }
  return failures == 0 ? ExitStatus::kPassed : ExitStatus::kFailed;
}

}  // namespace

ExitStatus RunCommand(const RunFlags& flags) {
  absl::Status begun = CheckOutputs({flags.junit}, flags.paths);
  if (begun.ok()) begun = MarkJUnitUnfinished(flags.junit);
  if (!begun.ok()) return Report(begun, flags.json);
  std::vector<traces::JUnitCase> cases;
  const absl::StatusOr<ExitStatus> status = ReplayAll(flags, cases);
  if (!status.ok() && flags.junit != "-") {
    // The first error is the one to report, and the file is already marked as unfinished.
    WriteJUnitError(flags.junit, status.status().message(), cases).IgnoreError();
  }
  return OrReport(status, flags.json);
}

}  // namespace weft::cli
