#include "fabric/checks/dumped_tables.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "mad/support/status_macros.h"
#include "mad/table_dump.h"

namespace weft::fabric {
namespace {

// Says how many more there are, since a stale file gives one for every port.
void WarnOfFirst(const std::vector<std::string>& all, std::vector<std::string>& warnings) {
  if (all.empty()) return;
  warnings.push_back(all.front());
  if (all.size() > 1) absl::StrAppend(&warnings.back(), " (and ", all.size() - 1, " more such)");
}

void AdoptLids(const std::map<Guid, Lid>& lids, const NodeNames& names, Topology& topology,
               std::vector<std::string>& warnings) {
  std::vector<std::string> conflicts;
  for (const PortRef end : topology.EndPorts()) {
    const PortSpec& port = topology.port(end);
    const auto named = lids.find(port.guid);
    if (named == lids.end()) continue;
    if (!IsUnicast(port.lid)) {
      topology.SetLid(end, named->second, port.lmc);
    } else if (port.lid != named->second) {
      conflicts.push_back(absl::StrCat(names.PortName(end), " has LID ", port.lid.value(),
                                       " in the topology, but ", named->second.value(),
                                       " in the tables"));
    }
  }
  WarnOfFirst(conflicts, warnings);
}

}  // namespace

absl::StatusOr<ForwardingTables> LoadDumpedTables(const TextFile& file, Topology& topology,
                                                  std::vector<std::string>& warnings) {
  WEFT_ASSIGN_OR_RETURN(mad::TableDump dump, mad::ReadTableDump(file));
  const NodeNames names(topology);
  ForwardingTables tables(topology.nodes().size());
  std::vector<std::string> undumped;
  for (uint32_t index = 0; index < topology.nodes().size(); ++index) {
    const NodeSpec& node = topology.nodes()[index];
    if (!node.is_switch()) continue;
    auto found = dump.tables.find(node.guid);
    if (found == dump.tables.end()) found = dump.tables.find(node.ports[0].guid);
    if (found == dump.tables.end()) {
      undumped.push_back(
          absl::StrCat(names.PortName({NodeId(index), 0}), " has no table, so it routes nothing"));
      continue;
    }
    const Lid own_lid = found->second.own_lid;
    if (IsUnicast(own_lid)) dump.lids.try_emplace(node.ports[0].guid, own_lid);
    tables[NodeId(index)] = std::move(found->second.ports);
    dump.tables.erase(found);
  }
  if (!dump.tables.empty()) {
    const auto& [guid, table] = *dump.tables.begin();
    return file.Error(table.line,
                      absl::StrCat("switch ", FormatGuid(guid), " is not in the topology"));
  }
  WarnOfFirst(undumped, warnings);
  AdoptLids(dump.lids, names, topology, warnings);

  std::vector<PortRef> hosts = topology.EndPorts();
  std::erase_if(hosts, [](PortRef end) { return end.port == 0; });
  const auto has_lid = [&](PortRef end) { return IsUnicast(topology.port(end).lid); };
  if (!hosts.empty() && std::ranges::none_of(hosts, has_lid)) {
    return file.Error(1,
                      "neither the tables nor the topology give the hosts' LIDs; run ibnetdiscover "
                      "once the subnet is up");
  }
  return tables;
}

}  // namespace weft::fabric
