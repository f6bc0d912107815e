#include "cli/check/check_command.h"

#include <algorithm>
#include <iostream>
#include <utility>

#include "cli/check/fabric_page.h"
#include "cli/check/outcome.h"
#include "cli/recording.h"
#include "fabric/checks/dumped_tables.h"
#include "fabric/checks/fabric_changes.h"
#include "fabric/topology/load.h"
#include "mad/dumps/multicast_dump.h"
#include "mad/support/file_reader.h"
#include "mad/support/output_file.h"
#include "mad/support/status_macros.h"
#include "sm/config/guid_files.h"

namespace weft::cli {
namespace {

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
  CheckOutcome outcome{.verdict = JudgeTables(topology, tables, std::move(options))};
  if (flags.against_tables) {
    WEFT_ASSIGN_OR_RETURN(const TextFile old_file, TextFile::Read(*flags.against_tables));
    WEFT_ASSIGN_OR_RETURN(const fabric::ForwardingTables old_tables, LoadUnicast(old_file, *old));
    outcome.rerouting =
        fabric::FindRerouting(*old, old_tables, topology, tables, fabric::NodeNames(topology));
  }
  if (flags.compare_engines) outcome.engines.push_back(EngineRowOf("tables", outcome.verdict));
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

absl::StatusOr<CheckOutcome> CheckOurSm(const CheckFlags& flags, const fabric::Topology& topology,
                                        const sm::Options& options) {
  WEFT_ASSIGN_OR_RETURN(const Failure failure, ParseFailure(topology, flags.lose));
  CheckOutcome outcome;
  WEFT_ASSIGN_OR_RETURN(outcome.verdict, JudgeOurSm(topology, options));
  if (!flags.lose.empty()) {
    outcome.losses.emplace().push_back(TryFailure(topology, options, failure));
  } else if (!flags.lose_each.empty()) {
    const std::vector<Failure> failures =
        flags.lose_each == "cable" ? EachCable(topology) : EachSwitch(topology);
    WEFT_ASSIGN_OR_RETURN(outcome.losses, TryEachFailure(topology, options, failures, flags.jobs));
  }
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

// A page that cannot be written is refused before a long search, and not after it.
absl::StatusOr<std::optional<OutputFile>> CreatePageFile(const CheckFlags& flags) {
  if (flags.html.empty()) return std::optional<OutputFile>();
  std::vector<std::string> inputs = {flags.fabric};
  for (const std::optional<std::string>* input :
       {&flags.tables, &flags.multicast_tables, &flags.root_guids, &flags.cn_guids, &flags.against,
        &flags.against_tables}) {
    if (*input) inputs.push_back(**input);
  }
  WEFT_RETURN_IF_ERROR(RecordingFlags{.html = flags.html}.Check(inputs));
  WEFT_ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(flags.html));
  return std::optional(std::move(file));
}

absl::StatusOr<CheckOutcome> CheckFabric(const CheckFlags& flags) {
  WEFT_ASSIGN_OR_RETURN(std::optional<OutputFile> page, CreatePageFile(flags));
  WEFT_ASSIGN_OR_RETURN(const sm::Options options, SmOptionsOf(flags));
  WEFT_ASSIGN_OR_RETURN(fabric::Topology topology, fabric::LoadFabric(flags.fabric));
  std::optional<fabric::Topology> old;
  if (flags.against) {
    WEFT_ASSIGN_OR_RETURN(old, fabric::LoadFabric(*flags.against));
  }
  WEFT_ASSIGN_OR_RETURN(CheckOutcome outcome, flags.tables ? CheckDump(flags, topology, old)
                                                           : CheckOurSm(flags, topology, options));
  outcome.passed = HasPassed(flags, outcome);
  outcome.cabling = JudgeCabling(topology);
  if (old) outcome.changes = fabric::CompareFabrics(*old, topology);
  if (flags.compare_engines) {
    WEFT_ASSIGN_OR_RETURN(const auto rows, CompareEngines(topology, options, flags.jobs));
    outcome.engines.insert(outcome.engines.end(), rows.begin(), rows.end());
  }
  if (page) {
    page->Write(FormatFabricPage(flags.fabric, topology, old ? &*old : nullptr, outcome));
    WEFT_RETURN_IF_ERROR(page->Commit());
  }
  return outcome;
}

}  // namespace

ExitStatus CheckCommand(const CheckFlags& flags) {
  const absl::StatusOr<CheckOutcome> outcome = CheckFabric(flags);
  if (!outcome.ok()) return Report(outcome.status(), flags.json);
  if (flags.json) {
    PrintJson(OutcomeAsJson(*outcome));
  } else {
    PrintOutcome(*outcome);
  }
  return outcome->passed ? ExitStatus::kPassed : ExitStatus::kFailed;
}

}  // namespace weft::cli
