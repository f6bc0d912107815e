#include "fabric/topology/reader.h"

#include <array>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "fabric/topology/draft.h"
#include "fabric/topology/link_list.h"
#include "fabric/topology/node_records.h"
#include "fabric/topology/port_rows.h"
#include "mad/support/status_macros.h"

namespace weft::fabric {
namespace {

// Says what a file with no nodes is, since users often have several files from one tool.
absl::Status NoNodes(const TextFile& file) {
  if (file.text().empty()) return file.Error(1, "no nodes: the file is empty");
  constexpr auto kOtherForms = std::to_array<std::pair<const char*, const char*>>({
      {"START_NODES", "ibdiagnet's .db_csv; the .lst or .ibnetdiscover beside it has the fabric"},
      {"Unicast lids", "a dump of forwarding tables"},
      {"dump_ucast_routes", "a dump of forwarding tables"},
      {"Multicast mlids", "a dump of multicast tables"},
      {"Out Port(s)", "a dump of multicast tables"},
      {"Physical state:", "the output of ibstat, which shows no cables"},
      {"SwitchName=", "Slurm's topology.conf, which names no ports"},
  });
  constexpr const char* kExpected =
      "no nodes: expected the output of ibnetdiscover or iblinkinfo, a .lst file of OpenSM or "
      "ibdiagnet, or an ibsim net file";
  for (const auto& [sign, form] : kOtherForms) {
    if (absl::StrContains(file.text(), sign)) {
      return file.Error(1, absl::StrCat(kExpected, ", but this is ", form));
    }
  }
  return file.Error(1, kExpected);
}

// Each form passes over the lines of the others, so the first to find a node is the file's.
absl::StatusOr<Draft> ParseAnyForm(const TextFile& file) {
  absl::StatusOr<Draft> records = ParseNodeRecords(file);
  if (!records.ok() || !records->empty()) return records;
  for (const auto parse : {ParsePortsReport, ParseLinkInfo}) {
    WEFT_ASSIGN_OR_RETURN(std::vector<PortRow> rows, parse(file));
    if (!rows.empty()) return GatherRows(std::move(rows), file);
  }
  absl::StatusOr<Draft> listed = ParseLinkList(file);
  if (!listed.ok() || !listed->empty()) return listed;
  return NoNodes(file);
}

}  // namespace

absl::StatusOr<Topology> ParseTopology(const TextFile& file) {
  WEFT_ASSIGN_OR_RETURN(Draft draft, ParseAnyForm(file));
  return Assemble(std::move(draft), file);
}

absl::StatusOr<Topology> ReadTopology(const std::string& path) {
  WEFT_ASSIGN_OR_RETURN(const TextFile file, TextFile::Read(path));
  return ParseTopology(file);
}

}  // namespace weft::fabric
