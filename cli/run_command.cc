#include "cli/run_command.h"

#include <filesystem>
#include <iostream>
#include <optional>
#include <set>
#include <sstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "cli/json.h"
#include "cli/library.h"
#include "cli/run_on_hardware.h"
#include "cli/why.h"
#include "mad/support/output_file.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "scenarios/trace_header.h"
#include "traces/cause_graph.h"
#include "traces/junit.h"
#include "traces/ladder.h"
#include "traces/trace_reader.h"

namespace weft::cli {
namespace {

using scenarios::Outcome;
using scenarios::Plan;

struct Job {
  Plan plan;
  uint64_t seed;
};

// A trace brings its scenario, the files that it names, and its seed.
absl::StatusOr<Job> LoadJob(const std::string& file, std::optional<uint64_t> seed) {
  if (!traces::TraceReader::IsTrace(file)) {
    WEFT_ASSIGN_OR_RETURN(Plan plan, Plan::Load(file));
    return Job{std::move(plan), seed.value_or(scenarios::kDefaultSeed)};
  }
  WEFT_ASSIGN_OR_RETURN(const auto reader, traces::TraceReader::Open(file));
  const traces::TraceHeader& header = reader->header();
  if (header.scenario_text.empty()) {
    return absl::InvalidArgumentError(absl::StrCat(
        Printable(file), ": this trace is not of a scenario, so it cannot be repeated"));
  }
  WEFT_ASSIGN_OR_RETURN(const TextFile text,
                        TextFile::FromMemory(header.scenario_file, header.scenario_text));
  WEFT_ASSIGN_OR_RETURN(Plan plan, Plan::Parse(text, header.files));
  return Job{std::move(plan), seed.value_or(header.seed)};
}

// Nothing runs unless all are sound, and the error has the first mistake of each.
absl::StatusOr<std::vector<Plan>> LoadPlans(const RunFlags& flags, std::vector<uint64_t>& seeds) {
  std::vector<Plan> plans;
  std::vector<std::string> mistakes;
  for (const std::string& path : flags.paths) {
    const absl::StatusOr<std::vector<std::string>> files = ScenariosAt(path);
    if (!files.ok()) {
      mistakes.emplace_back(files.status().message());
      continue;
    }
    for (const std::string& file : *files) {
      if (absl::StatusOr<Job> job = LoadJob(file, flags.seed); job.ok()) {
        plans.push_back(std::move(job->plan));
        seeds.push_back(job->seed);
      } else {
        mistakes.emplace_back(job.status().message());
      }
    }
  }
  if (!mistakes.empty()) return absl::InvalidArgumentError(absl::StrJoin(mistakes, "\n"));
  return plans;
}

absl::Status CheckOutputs(const RunFlags& flags, const std::vector<Plan>& plans) {
  if (flags.recording.any() && plans.size() > 1) {
    return absl::InvalidArgumentError(absl::StrCat(
        "--trace, --pcap and --html record one scenario, but ", plans.size(), " were given"));
  }
  std::vector<std::string> inputs = flags.paths;
  for (const Plan& plan : plans) {
    inputs.push_back(plan.file);
    for (const auto& [path, text] : plan.files) inputs.push_back(path);
  }
  std::set<std::filesystem::path> outputs;
  for (const std::string& output :
       {flags.recording.trace, flags.recording.pcap, flags.recording.html, flags.junit}) {
    if (output.empty()) continue;
    if (output == "-") return absl::InvalidArgumentError("standard output is taken; name a file");
    for (const std::string& input : inputs) {
      if (std::error_code missing; std::filesystem::equivalent(output, input, missing)) {
        return absl::InvalidArgumentError(
            absl::StrCat(Printable(output), ": the output would overwrite this scenario's file"));
      }
    }
    std::error_code unresolved;
    const auto place =
        std::filesystem::weakly_canonical(std::filesystem::absolute(output), unresolved);
    if (!unresolved && place != "/dev/null" && !outputs.insert(place).second) {
      return absl::InvalidArgumentError(
          absl::StrCat(Printable(output), ": two outputs name this file"));
    }
  }
  return absl::OkStatus();
}

// Nothing in simulation.
absl::StatusOr<std::optional<HardwareRunner>> OpenHardware(const RunFlags& flags,
                                                           const std::vector<Plan>& plans) {
  WEFT_RETURN_IF_ERROR(flags.port.hardware.Validate());
  if (flags.port.hardware.on_hardware()) {
    if (flags.seed) return absl::InvalidArgumentError("--seed is only for a simulated run");
    return HardwareRunner::Open(plans, flags.port, flags.on);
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
  if (hardware != nullptr) options.seed = hardware->DrawSeed();
  const fabric::NodeNames names(plan.topology);
  traces::TraceHeader header = scenarios::HeaderOf(plan.topology, options.seed);
  header.scenario_file = plan.file;
  header.scenario_text = plan.text;
  header.files = plan.files;
  WEFT_ASSIGN_OR_RETURN(Recording recording, Recording::Start(flags.recording, header));
  options.sinks = recording.sinks();
  traces::CauseGraph causes(names.all());  // A run on hardware cannot be repeated.
  if (hardware != nullptr) options.sinks.push_back(&causes);
  WEFT_ASSIGN_OR_RETURN(Outcome outcome, show_ladder
                                             ? ReplayWithLadder(hardware, plan, names, options)
                                             : ReplayOn(hardware, plan, options));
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
  return outcome;
}

absl::StatusOr<ExitStatus> ReplayAll(const RunFlags& flags) {
  std::vector<uint64_t> seeds;
  WEFT_ASSIGN_OR_RETURN(const std::vector<Plan> plans, LoadPlans(flags, seeds));
  WEFT_RETURN_IF_ERROR(CheckOutputs(flags, plans));
  WEFT_ASSIGN_OR_RETURN(std::optional<HardwareRunner> hardware, OpenHardware(flags, plans));
  const bool show_ladder = plans.size() == 1 && !flags.json && !flags.quiet;
  std::vector<traces::JUnitCase> cases;
  Json results = Json::array();
  size_t failures = 0;
  std::optional<CrashWitness> witness;
  if (!hardware) witness.emplace(plans, seeds);
  for (size_t index = 0; index < plans.size(); ++index) {
    const Plan& plan = plans[index];
    scenarios::ReplayOptions options{.seed = seeds[index]};
    if (witness) CrashWitness::Watch(index, options);
    WEFT_ASSIGN_OR_RETURN(const Outcome outcome, ReplayOne(hardware ? &*hardware : nullptr, plan,
                                                           flags, options, show_ladder));
    failures += outcome.passed() ? 0 : 1;
    cases.push_back(
        {plan.file, plan.title, outcome.passed(), outcome.failure, outcome.simulated_seconds()});
    results.push_back({{"file", plan.file},
                       {"title", plan.title},
                       {"seed", seeds[index]},
                       {"passed", outcome.passed()},
                       {"digest", outcome.digest},
                       {"simulated_seconds", outcome.simulated_seconds()}});
    if (!outcome.passed()) results.back()["failure"] = outcome.failure;
    if (hardware) results.back()["notes"] = hardware->notes();
    if (hardware && hardware->interrupted()) break;
  }
  if (!flags.junit.empty()) WEFT_RETURN_IF_ERROR(WriteFile(flags.junit, traces::JUnitXml(cases)));
  if (flags.json) {
    PrintJson({{"seed", seeds.front()}, {"scenarios", results}});
  } else if (plans.size() > 1) {
    std::cout << cases.size() - failures << " passed, " << failures << " failed\n";
  }
  return failures == 0 ? ExitStatus::kPassed : ExitStatus::kFailed;
}

}  // namespace

ExitStatus RunCommand(const RunFlags& flags) { return OrReport(ReplayAll(flags), flags.json); }

}  // namespace weft::cli
