#include "cli/check/check_command.h"

#include <algorithm>
#include <iostream>
#include <utility>

#include "absl/strings/str_cat.h"
#include "cli/check/losses.h"
#include "cli/check/simulated_subnet.h"
#include "cli/check/verdict.h"
#include "fabric/checks/dumped_tables.h"
#include "fabric/checks/fabric_changes.h"
#include "fabric/checks/port_check.h"
#include "fabric/topology/load.h"
#include "mad/multicast_dump.h"
#include "mad/support/file_reader.h"
#include "mad/support/status_macros.h"
#include "sm/config/guid_files.h"

namespace weft::cli {
namespace {

struct CheckOutcome {
  RouteVerdict verdict;
  std::optional<std::vector<Loss>> losses;
  std::optional<fabric::FabricChanges> changes;
  std::optional<uint64_t> rerouted_pairs;  // Since the older tables.
};

void PrintDumpWarnings(const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) std::cerr << "weft: warning: " << warning << '\n';
}

absl::StatusOr<fabric::ForwardingTables> LoadUnicast(const TextFile& file,
                                                     fabric::Topology& topology) {
  std::vector<std::string> warnings;
  absl::StatusOr<fabric::ForwardingTables> tables =
      fabric::LoadDumpedTables(file, topology, warnings);
  PrintDumpWarnings(warnings);
  return tables;
}

absl::StatusOr<fabric::MulticastTables> LoadMulticast(const TextFile& file,
                                                      const fabric::Topology& topology) {
  std::vector<std::string> warnings;
  absl::StatusOr<fabric::MulticastTables> tables =
      fabric::LoadDumpedMulticastTables(file, topology, warnings);
  PrintDumpWarnings(warnings);
  return tables;
}

absl::StatusOr<CheckOutcome> CheckDump(const CheckFlags& flags, fabric::Topology& topology,
                                       std::optional<fabric::Topology>& old) {
  WEFT_ASSIGN_OR_RETURN(const TextFile file, TextFile::Read(*flags.tables));
  WEFT_ASSIGN_OR_RETURN(const fabric::ForwardingTables tables, LoadUnicast(file, topology));
  fabric::RouteCheckOptions options;
  if (flags.multicast_tables) {
    WEFT_ASSIGN_OR_RETURN(const TextFile trees, TextFile::Read(*flags.multicast_tables));
    WEFT_ASSIGN_OR_RETURN(options.multicast, LoadMulticast(trees, topology));
  } else if (mad::HasMulticastTables(file)) {
    WEFT_ASSIGN_OR_RETURN(options.multicast, LoadMulticast(file, topology));
  }
  CheckOutcome outcome{JudgeTables(topology, tables, options)};
  if (flags.against_tables) {
    WEFT_ASSIGN_OR_RETURN(const TextFile old_file, TextFile::Read(*flags.against_tables));
    WEFT_ASSIGN_OR_RETURN(const fabric::ForwardingTables old_tables, LoadUnicast(old_file, *old));
    outcome.rerouted_pairs = fabric::CountReroutedPairs(*old, old_tables, topology, tables);
  }
  return outcome;
}

absl::StatusOr<std::vector<Guid>> ReadGuidList(const std::string& path) {
  WEFT_ASSIGN_OR_RETURN(const TextFile file, TextFile::Read(path, TextKind::kConfiguration));
  return sm::ParseGuidList(file);
}

absl::StatusOr<sm::Options> SmOptionsOf(const CheckFlags& flags) {
  sm::Options options = flags.options;
  if (flags.root_guids) {
    WEFT_ASSIGN_OR_RETURN(options.root_guids, ReadGuidList(*flags.root_guids));
  }
  if (flags.cn_guids) {
    WEFT_ASSIGN_OR_RETURN(options.compute_node_guids, ReadGuidList(*flags.cn_guids));
  }
  return options;
}

absl::StatusOr<CheckOutcome> CheckOurSm(const CheckFlags& flags, const fabric::Topology& topology) {
  WEFT_ASSIGN_OR_RETURN(const sm::Options options, SmOptionsOf(flags));
  std::vector<Failure> failures;
  if (!flags.lose.empty()) {
    WEFT_ASSIGN_OR_RETURN(failures.emplace_back(), ParseFailure(topology, flags.lose));
  } else if (!flags.lose_each.empty()) {
    failures = flags.lose_each == "cable" ? EachCable(topology) : EachSwitch(topology);
  }

  const fabric::PortRef port =
      topology.FirstCabledHostPort().value_or(topology.DefaultPort(NodeId(0)));
  WEFT_ASSIGN_OR_RETURN(auto subnet, SimulatedSubnet::BringUp(topology, port, options));
  CheckOutcome outcome{JudgeTables(subnet->fabric().Snapshot(),
                                   subnet->fabric().forwarding_tables(), subnet->LanesAndTrees())};
  outcome.verdict.sm = subnet->sm().summary();
  // Our SM has just given such ports other LIDs, but the fabric that was dumped still has the
  // fault.
  if (auto dumped = fabric::FindDuplicateLids(topology, topology.EndPorts()); !dumped.empty()) {
    outcome.verdict.report.duplicate_lids = std::move(dumped);
  }
  subnet.reset();
  if (!flags.lose.empty() || !flags.lose_each.empty()) {
    WEFT_ASSIGN_OR_RETURN(outcome.losses, TryFailures(topology, options, failures));
  }
  return outcome;
}

absl::StatusOr<CheckOutcome> CheckFabric(const CheckFlags& flags) {
  WEFT_ASSIGN_OR_RETURN(fabric::Topology topology, fabric::LoadFabric(flags.fabric));
  std::optional<fabric::Topology> old;
  if (flags.against) {
    WEFT_ASSIGN_OR_RETURN(old, fabric::LoadFabric(*flags.against));
  }
  WEFT_ASSIGN_OR_RETURN(CheckOutcome outcome, flags.tables ? CheckDump(flags, topology, old)
                                                           : CheckOurSm(flags, topology));
  if (old) outcome.changes = fabric::CompareFabrics(*old, topology);
  return outcome;
}

// Some cable always cuts a host off, so under --lose-each that is an answer and no failure.
bool HasPassed(const CheckFlags& flags, const CheckOutcome& outcome) {
  const auto is_harmless = [&](const Loss& loss) {
    return loss.loops.empty() && (loss.unreachable_pairs == 0 || !flags.lose_each.empty());
  };
  return outcome.verdict.passed() &&
         (!outcome.losses || std::ranges::all_of(*outcome.losses, is_harmless));
}

struct ChangeKind {
  const char* key;
  const char* heading;
  std::vector<std::string> fabric::FabricChanges::*lines;
};

constexpr ChangeKind kChangeKinds[] = {
    {"nodes_removed", "Nodes removed:", &fabric::FabricChanges::nodes_removed},
    {"nodes_added", "Nodes added:", &fabric::FabricChanges::nodes_added},
    {"cables_removed", "Cables removed:", &fabric::FabricChanges::cables_removed},
    {"cables_added", "Cables added:", &fabric::FabricChanges::cables_added},
    {"rates_changed", "Rates changed:", &fabric::FabricChanges::rates_changed},
    {"lids_changed", "LIDs changed:", &fabric::FabricChanges::lids_changed},
};

void PrintOutcomeAsJson(const CheckOutcome& outcome, bool passed) {
  Json object = VerdictAsJson(outcome.verdict);
  object["passed"] = passed;
  if (outcome.losses) object["losses"] = LossesAsJson(*outcome.losses);
  if (outcome.changes) {
    for (const ChangeKind& kind : kChangeKinds)
      object["changes"][kind.key] = *outcome.changes.*kind.lines;
    if (outcome.rerouted_pairs) object["changes"]["rerouted_pairs"] = *outcome.rerouted_pairs;
  }
  PrintJson(object);
}

void PrintOutcome(const CheckOutcome& outcome) {
  PrintVerdict(outcome.verdict);
  if (outcome.losses) PrintLosses(*outcome.losses);
  if (!outcome.changes) return;
  std::cout << '\n';
  if (*outcome.changes == fabric::FabricChanges())
    std::cout << "No node, cable, rate or LID has changed\n";
  for (const ChangeKind& kind : kChangeKinds) {
    const std::vector<std::string>& lines = *outcome.changes.*kind.lines;
    if (!lines.empty()) PrintFindings(kind.heading, lines, lines.size());
  }
  if (outcome.rerouted_pairs)
    std::cout << "Rerouted pairs of hosts: " << *outcome.rerouted_pairs << '\n';
}

}  // namespace

ExitStatus CheckCommand(const CheckFlags& flags) {
  const absl::StatusOr<CheckOutcome> outcome = CheckFabric(flags);
  if (!outcome.ok()) return Report(outcome.status(), flags.json);
  const bool passed = HasPassed(flags, *outcome);
  if (flags.json) {
    PrintOutcomeAsJson(*outcome, passed);
  } else {
    PrintOutcome(*outcome);
  }
  return passed ? ExitStatus::kPassed : ExitStatus::kFailed;
}

}  // namespace weft::cli
