#include "cli/sm/sm_command.h"

#include <iostream>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "cli/json.h"
#include "cli/sm/sm_on_hardware.h"
#include "cli/sm/sm_on_model.h"
#include "fabric/topology/dump.h"
#include "mad/support/output_file.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "mad/support/text_file.h"
#include "sm/config/opensm_conf.h"
#include "sm/config/partitions_conf.h"

namespace weft::cli {
namespace {

absl::Status CheckFlagsFitBackend(const SmFlags& flags) {
  WEFT_RETURN_IF_ERROR(flags.hardware.Validate());
  if (!flags.hardware.on_hardware()) {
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

absl::StatusOr<sm::Options> ReadOptionFiles(const SmFlags& flags) {
  sm::Options options;
  std::vector<std::string> warnings;
  if (!flags.config.empty()) {
    WEFT_RETURN_IF_ERROR(sm::ReadOpenSmConf(flags.config, options, warnings));
  }
  if (!flags.partitions.empty()) {
    WEFT_ASSIGN_OR_RETURN(options.partitions, sm::ReadPartitionsConf(flags.partitions, warnings));
  }
  if (!flags.root_guids.empty()) {
    WEFT_ASSIGN_OR_RETURN(options.root_guids, sm::ReadGuidList(flags.root_guids));
  }
  for (const std::string& warning : warnings) std::cerr << warning << '\n';
  return options;
}

absl::StatusOr<sm::Options> ReadSmOptions(const SmFlags& flags) {
  WEFT_ASSIGN_OR_RETURN(sm::Options options, ReadOptionFiles(flags));
  options.lfts_file = flags.lfts_file.value_or(options.lfts_file);
  options.routing = flags.routing.value_or(options.routing);
  options.priority = flags.priority.value_or(options.priority);
  options.lmc = flags.lmc.value_or(options.lmc);
  options.dry_run = flags.dry_run;
  WEFT_RETURN_IF_ERROR(options.Validate());
  return options;
}

absl::Status CheckOutputsOfSm(const SmFlags& flags, const FileTexts& option_files) {
  std::vector<std::string> inputs = {flags.lfts_file.value_or("")};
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
  return flags.recording.Check(inputs, dumps);
}

absl::StatusOr<sm::Summary> ManageSubnet(const SmFlags& flags) {
  WEFT_RETURN_IF_ERROR(CheckFlagsFitBackend(flags));
  // The tables of the file engine are read twice, which a pipe would not allow.
  FileTexts files;
  const FileCache cache(files);
  WEFT_ASSIGN_OR_RETURN(const sm::Options options, ReadSmOptions(flags));
  WEFT_RETURN_IF_ERROR(CheckOutputsOfSm(flags, files));
  return flags.hardware.on_hardware() ? ManageRealSubnet(flags, options)
                                      : ManageModelledSubnet(flags, options);
}

bool Succeeded(const sm::Summary& summary, const SmFlags& flags) {
  if (flags.dry_run) return summary.problem.empty();
  // A daemon that was told to stop has not failed, whether it was master or standby.
  return summary.subnet_up || (flags.hardware.on_hardware() && !flags.once);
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
               {"problem", summary.problem}});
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
}

}  // namespace

ExitStatus SmCommand(const SmFlags& flags) {
  const absl::StatusOr<sm::Summary> summary = ManageSubnet(flags);
  if (!summary.ok()) return Report(summary.status(), flags.json);
  PrintSummary(*summary, flags);
  return Succeeded(*summary, flags) ? ExitStatus::kPassed : ExitStatus::kFailed;
}

}  // namespace weft::cli
