#include "fabric/topology/reader.h"

#include <utility>
#include <vector>

#include "fabric/topology/draft.h"
#include "fabric/topology/file_forms.h"
#include "fabric/topology/link_list.h"
#include "fabric/topology/node_records.h"
#include "fabric/topology/port_rows.h"
#include "mad/support/status_macros.h"

namespace weft::fabric {
namespace {

absl::Status NoNodes(const TextFile& file) {
  return file.Error(1, file.text().empty()
                           ? "no nodes: the file is empty"
                           : "no nodes: expected the output of ibnetdiscover or iblinkinfo, a .lst "
                             "file of OpenSM or ibdiagnet, or an ibsim net file");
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
  absl::StatusOr<Draft> draft = ParseAnyForm(file);
  if (!draft.ok()) return NameOtherForm(file, DumpKind::kFabric, draft.status());
  return Assemble(*std::move(draft), file);
}

absl::StatusOr<Topology> ReadTopology(const std::string& path) {
  WEFT_ASSIGN_OR_RETURN(const TextFile file, TextFile::Read(path));
  return ParseTopology(file);
}

}  // namespace weft::fabric
