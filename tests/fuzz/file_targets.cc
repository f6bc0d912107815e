#include <sys/mman.h>
#include <unistd.h>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "fabric/checks/dumped_tables.h"
#include "fabric/checks/route_check.h"
#include "fabric/topology/dump.h"
#include "fabric/topology/load.h"
#include "fabric/topology/reader.h"
#include "mad/support/check.h"
#include "scenarios/import/importer.h"
#include "scenarios/language/syntax.h"
#include "scenarios/runner/replay.h"
#include "scenarios/runner/run.h"
#include "sm/config/guid_files.h"
#include "sm/config/opensm_conf.h"
#include "sm/config/partitions_conf.h"
#include "tests/fuzz/targets.h"
#include "traces/file/trace_reader.h"
#include "traces/page/page_writer.h"

namespace weft::fuzz {
namespace {

// For the readers that take a path.
std::string PathOfBytes(const std::string& bytes) {
  static const int file = memfd_create("input", MFD_CLOEXEC);
  WEFT_CHECK(
      ftruncate(file, 0) == 0 && pwrite(file, bytes.data(), bytes.size(), 0) == std::ssize(bytes),
      "the input fits into memory");
  return absl::StrCat("/proc/self/fd/", file);
}

// The run's own folder is empty, and the input is to name no file outside it.
bool NamesFolder(const TextFile& file) {
  return absl::StrContains(file.text(), '/') ||
         absl::StrContains(absl::AsciiStrToLower(file.text()), "\\x2f");
}

void ReplayBriefly(const scenarios::Plan& plan) {
  constexpr size_t kMostNodes = 40;
  constexpr int kMostSteps = 5000;
  if (plan.topology.nodes().size() > kMostNodes) return;
  for (const auto& statement : plan.scenario->statements()) {
    for (const auto& option : statement.options()) {
      if (option.key() == "count" && option.value().text().size() > 2 &&
          option.value().text() != "all")
        return;
    }
  }
  int steps = 0;
  const auto limit = [&](Time) {
    return ++steps < kMostSteps ? absl::OkStatus() : absl::CancelledError();
  };
  scenarios::Replay(plan,
                    {.before_first_line = [&](scenarios::Run& run) { run.set_pacer(limit); }});
}

}  // namespace

void FuzzScenario(const std::string& bytes) {
  const absl::StatusOr<TextFile> file = TextFile::FromMemory("fuzz.weft", bytes);
  if (!file.ok() || NamesFolder(*file)) return;
  const auto scenario = scenarios::ParseScenario(*file);
  if (!scenario.ok()) return;
  const std::string printed = scenarios::PrintScenario(*scenario);
  if (const auto again = TextFile::FromMemory("printed.weft", printed); again.ok()) {
    const auto parsed = scenarios::ParseScenario(*again);
    WEFT_CHECK(parsed.ok() && scenarios::PrintScenario(*parsed) == printed, "printing is exact");
  }
  if (const auto plan = scenarios::Plan::Check(*scenario, file->name()); plan.ok())
    ReplayBriefly(*plan);
}

void FuzzTopology(const std::string& bytes) {
  const absl::StatusOr<TextFile> file = TextFile::FromMemory("fuzz.topo", bytes);
  const auto topology = file.ok() ? fabric::ParseTopology(*file) : file.status();
  if (!topology.ok()) return;
  const std::string dump = fabric::FormatTopology(*topology);
  const auto again = fabric::ParseTopology(*TextFile::FromMemory("dump.topo", dump));
  WEFT_CHECK(again.ok() && fabric::FormatTopology(*again) == dump, "a dump reads back as itself");
}

void FuzzTables(const std::string& bytes) {
  const absl::StatusOr<TextFile> file = TextFile::FromMemory("lfts.dump", bytes);
  if (!file.ok()) return;
  fabric::Topology topology = *fabric::LoadFabric("ring:switches=3");
  std::vector<std::string> warnings;
  const auto tables = fabric::LoadDumpedTables(*file, topology, warnings);
  if (tables.ok()) fabric::CheckRoutes(topology, *tables, {});
}

void FuzzConfigs(const std::string& bytes) {
  const absl::StatusOr<TextFile> file = TextFile::FromMemory("fuzz.conf", bytes);
  if (!file.ok() || NamesFolder(*file)) return;
  std::vector<std::string> warnings;
  sm::Configuration configuration;
  if (sm::ParseOpenSmConf(*file, configuration).ok()) sm::SettleOptions(configuration);
  sm::ParsePartitionsConf(*file, warnings).IgnoreError();
  sm::ParseGuidList(*file).IgnoreError();
  sm::ParseNodeNameMap(*file).IgnoreError();
  sm::ParseGuid2Lid(*file, warnings);
}

void FuzzImport(const std::string& bytes) {
  const char* side = bytes.size() % 2 == 0 ? "" : "active";
  scenarios::ImportReport(PathOfBytes(bytes), {.side = side}).IgnoreError();
}

// zlib reads a file that is not compressed as it is, which lets the fuzzer at the records.
void FuzzTrace(const std::string& bytes) {
  const auto reader = traces::TraceReader::Open(PathOfBytes(bytes));
  if (!reader.ok()) return;
  const auto page = traces::PageWriter::Create("/dev/null", (*reader)->header());
  (*reader)->Replay(**page).IgnoreError();
  WEFT_CHECK((*page)->Close((*reader)->end().value_or(traces::TraceEnd())).ok(),
             "a page is written");
}

}  // namespace weft::fuzz
