#include "cli/sm/sm_command.h"

#include <iostream>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "cli/json.h"
#include "cli/sm/sm_configuration.h"
#include "cli/sm/sm_on_hardware.h"
#include "cli/sm/sm_on_model.h"
#include "fabric/topology/dump.h"
#include "mad/support/file_reader.h"
#include "mad/support/output_file.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"

namespace weft::cli {
namespace {

absl::Status CheckFlagsFitBackend(const SmFlags& flags) {
  WEFT_RETURN_IF_ERROR(flags.hardware.Validate());
  if (flags.detach && flags.stops_by_itself()) {
    return absl::InvalidArgumentError("--daemon would hide the result of --once or --dry-run");
  }
  if (!flags.hardware.on_hardware()) {
    if (flags.detach || !flags.pid_file.empty()) {
      return absl::InvalidArgumentError("--daemon and --pidfile are for --backend umad");
    }
    if (!flags.fabric.empty()) return absl::OkStatus();
    return absl::InvalidArgumentError("--fabric is required, or --backend umad for a real subnet");
  }
  for (const auto& [name, given] :
       {std::pair("--fabric", !flags.fabric.empty()), std::pair("--on", !flags.on.empty()),
        std::pair("--dump", !flags.dump.empty()), std::pair("--seed", flags.seed.has_value())}) {
    if (!given) continue;
    return absl::InvalidArgumentError(
        absl::StrCat(name, " is for a simulated fabric, and does not go with --backend umad"));
  }
  return absl::OkStatus();
}

absl::Status CheckOutputsOfSm(const SmFlags& flags, const sm::Configuration& configuration,
                              const FileTexts& option_files) {
  std::vector<std::string> inputs = {configuration.options.lfts_file};
  for (const auto& [path, text] : option_files) inputs.push_back(path);
  std::vector<std::string> dumps;
  if (!flags.dump.empty()) {
    dumps = {flags.dump + "/" + fabric::kTopologyDump, flags.dump + "/" + fabric::kTablesDump};
  }
  // Only a new dump may take the place of the fabric, and only if that is a dump of ours.
  if (!CheckOutputs(dumps, {flags.fabric}).ok() && fabric::IsOwnDump(flags.fabric)) {
    WEFT_RETURN_IF_ERROR(flags.recording.Check({flags.fabric}));
  } else {
    inputs.push_back(flags.fabric);
  }
  WEFT_RETURN_IF_ERROR(flags.recording.Check(inputs, dumps));
  inputs.push_back(flags.fabric);
  return CheckOutputs({configuration.process.log_file, flags.pid_file, flags.recording.trace,
                       flags.recording.pcap, flags.recording.html},
                      inputs);
}

absl::StatusOr<sm::Summary> ManageSubnet(const SmFlags& flags) {
  WEFT_RETURN_IF_ERROR(CheckFlagsFitBackend(flags));
  FileReader files;
  WEFT_ASSIGN_OR_RETURN(const sm::Configuration configuration, ReadSmConfiguration(flags, files));
  for (const std::string& warning : configuration.warnings) std::cerr << warning << '\n';
  WEFT_RETURN_IF_ERROR(CheckOutputsOfSm(flags, configuration, files.texts()));
  return flags.hardware.on_hardware() ? ManageRealSubnet(flags, configuration, files.texts())
                                      : ManageModelledSubnet(flags, configuration);
}

bool Succeeded(const sm::Summary& summary, const SmFlags& flags) {
  if (flags.dry_run) return summary.problem.empty();
  // A daemon that was told to stop has not failed, whether it was master or standby.
  return summary.subnet_up || (flags.hardware.on_hardware() && !flags.once);
}

void PrintList(absl::string_view heading, const std::vector<std::string>& lines) {
  if (lines.empty()) return;
  std::cout << heading << '\n';
  for (const std::string& line : lines) std::cout << "  " << Printable(line) << '\n';
}

void PrintSummary(const sm::Summary& summary, const SmFlags& flags) {
  if (flags.json) {
    PrintJson({{"switches", summary.switches},
               {"hosts", summary.hosts},
               {"links", summary.links},
               {"mads", summary.requests},
               {"subnet_up", summary.subnet_up},
               {"routing", summary.routing},
               {"routing_reason", summary.routing_reason},
               {"deadlock_free", summary.deadlock_free},
               {"lanes", summary.lanes},
               {"problem", summary.problem},
               {"unreached", summary.unreached},
               {"master", summary.master},
               {"objections", summary.objections},
               {"changes", summary.changes}});
    return;
  }
  const std::string routing =
      summary.routing.empty()
          ? "not routed"
          : absl::StrFormat("%s routing on %d lane(s)", summary.routing, summary.lanes);
  std::cout << absl::StrFormat("%s: %d switches, %d hosts, %d links; %s; %d MADs\n",
                               flags.dry_run       ? "Dry run"
                               : summary.subnet_up ? "Subnet up"
                                                   : "Subnet not up",
                               summary.switches, summary.hosts, summary.links, routing,
                               summary.requests);
  if (!summary.routing_reason.empty()) std::cout << Printable(summary.routing_reason) << '\n';
  if (!summary.problem.empty()) std::cout << Printable(summary.problem) << '\n';
  if (!summary.master.empty()) {
    std::cout << "The master is the SM on " << Printable(summary.master) << '\n';
  } else if (flags.dry_run) {
    std::cout << "No master was found\n";
  }
  PrintList("As master, this SM would change:", summary.changes);
  PrintList("It holds back:", summary.objections);
}

}  // namespace

ExitStatus SmCommand(const SmFlags& flags) {
  const absl::StatusOr<sm::Summary> summary = ManageSubnet(flags);
  if (!summary.ok()) return Report(summary.status(), flags.json);
  PrintSummary(*summary, flags);
  return Succeeded(*summary, flags) ? ExitStatus::kPassed : ExitStatus::kFailed;
}

}  // namespace weft::cli
