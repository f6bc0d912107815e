#include "cli/run_command.h"

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <optional>
#include <sstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "cli/json.h"
#include "cli/run_on_hardware.h"
#include "mad/support/output_file.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "traces/junit.h"
#include "traces/ladder.h"

namespace weft::cli {
namespace {

using scenarios::Outcome;
using scenarios::Plan;

absl::StatusOr<std::vector<std::string>> ScenariosAt(const std::string& path) {
  namespace fs = std::filesystem;
  std::error_code error;
  if (!fs::is_directory(path, error)) return std::vector<std::string>{path};
  std::vector<std::string> files;
  for (fs::recursive_directory_iterator entry(path, error), end; !error && entry != end;
       entry.increment(error)) {
    if (entry->path().extension() == ".weft") files.push_back(entry->path());
  }
  if (error || files.empty()) {
    return absl::InvalidArgumentError(absl::StrCat(
        Printable(path), ": ", error ? error.message() : "this folder has no *.weft file"));
  }
  std::sort(files.begin(), files.end());
  return files;
}

// Nothing runs unless all are sound, and the error has the first mistake of each.
absl::StatusOr<std::vector<Plan>> LoadPlans(const std::vector<std::string>& paths) {
  std::vector<Plan> plans;
  std::vector<std::string> mistakes;
  for (const std::string& path : paths) {
    WEFT_ASSIGN_OR_RETURN(const std::vector<std::string> files, ScenariosAt(path));
    for (const std::string& file : files) {
      if (absl::StatusOr<Plan> plan = Plan::Load(file); plan.ok()) {
        plans.push_back(*std::move(plan));
      } else {
        mistakes.emplace_back(plan.status().message());
      }
    }
  }
  if (!mistakes.empty()) return absl::InvalidArgumentError(absl::StrJoin(mistakes, "\n"));
  return plans;
}

absl::Status CheckOutputs(const RunFlags& flags, const std::vector<Plan>& plans) {
  if (flags.recording.any() && plans.size() > 1) {
    return absl::InvalidArgumentError(
        absl::StrCat("--trace and --pcap record one scenario, but ", plans.size(), " were given"));
  }
  for (const std::string& output : {flags.recording.trace, flags.recording.pcap, flags.junit}) {
    if (output == "-") return absl::InvalidArgumentError("standard output is taken; name a file");
    for (const Plan& plan : plans) {
      if (std::error_code missing; std::filesystem::equivalent(output, plan.file, missing)) {
        return absl::InvalidArgumentError(
            absl::StrCat(Printable(output), ": the output would overwrite this scenario"));
      }
    }
  }
  return absl::OkStatus();
}

// Nothing in simulation.
absl::StatusOr<std::optional<HardwareRunner>> OpenHardware(const RunFlags& flags,
                                                           const std::vector<Plan>& plans) {
  WEFT_RETURN_IF_ERROR(flags.port.hardware.Validate());
  if (flags.port.hardware.on_hardware()) return HardwareRunner::Open(plans, flags.port, flags.on);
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
                                  bool show_ladder) {
  const uint64_t seed = hardware != nullptr ? hardware->DrawSeed() : flags.seed;
  const fabric::NodeNames names(plan.topology);
  WEFT_ASSIGN_OR_RETURN(Recording recording,
                        Recording::Start(flags.recording, {plan.file, plan.text, plan.topology_text,
                                                           seed, names.all()}));
  const scenarios::ReplayOptions options{.seed = seed, .sinks = recording.sinks()};
  WEFT_ASSIGN_OR_RETURN(const Outcome outcome,
                        show_ladder ? ReplayWithLadder(hardware, plan, names, options)
                                    : ReplayOn(hardware, plan, options));
  if (!flags.json) {
    std::cout << absl::StrFormat("%s %s  %s%s%s\n", outcome.passed() ? "PASS" : "FAIL",
                                 hardware != nullptr ? "on hardware" : outcome.digest,
                                 Printable(plan.file), plan.title.empty() ? "" : "  ",
                                 Printable(plan.title))
              << std::flush;
  }
  if (!outcome.passed()) std::cerr << outcome.failure << '\n';
  WEFT_RETURN_IF_ERROR(recording.Finish({outcome.digest, outcome.passed(), outcome.failure}));
  return outcome;
}

absl::StatusOr<ExitStatus> ReplayAll(const RunFlags& flags) {
  WEFT_ASSIGN_OR_RETURN(const std::vector<Plan> plans, LoadPlans(flags.paths));
  WEFT_RETURN_IF_ERROR(CheckOutputs(flags, plans));
  WEFT_ASSIGN_OR_RETURN(std::optional<HardwareRunner> hardware, OpenHardware(flags, plans));
  const bool show_ladder = plans.size() == 1 && !flags.json && !flags.quiet;
  std::vector<traces::JUnitCase> cases;
  Json results = Json::array();
  size_t failures = 0;
  for (const Plan& plan : plans) {
    WEFT_ASSIGN_OR_RETURN(const Outcome outcome,
                          ReplayOne(hardware ? &*hardware : nullptr, plan, flags, show_ladder));
    failures += outcome.passed() ? 0 : 1;
    cases.push_back(
        {plan.file, plan.title, outcome.passed(), outcome.failure, outcome.simulated_seconds()});
    results.push_back({{"file", plan.file},
                       {"title", plan.title},
                       {"passed", outcome.passed()},
                       {"digest", outcome.digest},
                       {"simulated_seconds", outcome.simulated_seconds()}});
    if (!outcome.passed()) results.back()["failure"] = outcome.failure;
    if (hardware) results.back()["notes"] = hardware->notes();
    if (hardware && hardware->interrupted()) break;
  }
  if (!flags.junit.empty()) WEFT_RETURN_IF_ERROR(WriteFile(flags.junit, traces::JUnitXml(cases)));
  if (flags.json) {
    PrintJson({{"seed", flags.seed}, {"scenarios", results}});
  } else if (plans.size() > 1) {
    std::cout << cases.size() - failures << " passed, " << failures << " failed\n";
  }
  return failures == 0 ? ExitStatus::kPassed : ExitStatus::kFailed;
}

}  // namespace

ExitStatus RunCommand(const RunFlags& flags) {
  const absl::StatusOr<ExitStatus> status = ReplayAll(flags);
  return status.ok() ? *status : Report(status.status(), flags.json);
}

}  // namespace weft::cli
