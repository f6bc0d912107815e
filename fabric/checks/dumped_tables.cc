#include "fabric/checks/dumped_tables.h"

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "fabric/topology/file_forms.h"
#include "mad/dumps/multicast_dump.h"
#include "mad/dumps/table_dump.h"

namespace weft::fabric {
namespace {

// Says how many more there are, since a stale file gives one for every port.
void WarnOfFirst(const std::vector<std::string>& all, std::vector<std::string>& warnings) {
  if (all.empty()) return;
  warnings.push_back(all.front());
  if (all.size() > 1) absl::StrAppend(&warnings.back(), " (and ", all.size() - 1, " more such)");
}

template <typename Table>
absl::Status UnknownSwitch(const TextFile& file, const std::pair<const Guid, Table>& table) {
  return file.Error(table.second.line,
                    absl::StrCat("switch ", FormatGuid(table.first), " is not in the topology"));
}

// The LMC under which a port holds the LIDs that the dump names for it, from `base` on.
uint8_t LmcInDump(const mad::TableDump& dump, Guid port, Lid base) {
  constexpr unsigned kMostLids = 128;
  const auto last = dump.last_lids.find(port);
  if (last == dump.last_lids.end()) return 0;
  const unsigned count = std::bit_ceil<unsigned>(last->second.value() - base.value() + 1);
  return count <= kMostLids && base.value() % count == 0 ? std::countr_zero(count) : 0;
}

void AdoptLids(const mad::TableDump& dump, const NodeNames& names, Topology& topology,
               std::vector<std::string>& warnings) {
  std::vector<std::string> conflicts;
  for (const PortRef end : topology.EndPorts()) {
    const PortSpec& port = topology.port(end);
    const auto named = dump.lids.find(port.guid);
    if (named == dump.lids.end()) continue;
    if (!IsUnicast(port.lid)) {
      topology.SetLid(end, named->second, port.lmc);
    }
    if (port.lid == named->second) {
      // Not every form of topology has LMCs, and the further LIDs must be judged too.
      topology.SetLid(end, port.lid, std::max(port.lmc, LmcInDump(dump, port.guid, port.lid)));
    } else {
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
  absl::StatusOr<mad::TableDump> read = mad::ReadTableDump(file);
  if (!read.ok()) return NameOtherForm(file, DumpKind::kUnicastTables, read.status());
  mad::TableDump& dump = *read;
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
  if (!dump.tables.empty()) return UnknownSwitch(file, *dump.tables.begin());
  WarnOfFirst(undumped, warnings);
  AdoptLids(dump, names, topology, warnings);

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

absl::StatusOr<MulticastTables> LoadDumpedMulticastTables(const TextFile& file,
                                                          const Topology& topology,
                                                          std::vector<std::string>& warnings) {
  if (file.text().empty()) {
    return file.Error(1,
                      "the file is empty, as OpenSM's is while no group has a tree; if that is so, "
                      "leave it out");
  }
  absl::StatusOr<mad::MulticastDump> read = mad::ReadMulticastDump(file);
  if (!read.ok()) return NameOtherForm(file, DumpKind::kMulticastTables, read.status());
  mad::MulticastDump& dump = *read;
  const NodeNames names(topology);
  MulticastTables tables;
  std::vector<std::string> undumped;
  for (uint32_t index = 0; index < topology.nodes().size(); ++index) {
    const NodeSpec& node = topology.nodes()[index];
    if (!node.is_switch()) continue;
    const std::string name = names.PortName({NodeId(index), 0});
    auto found = dump.tables.find(node.guid);
    if (found == dump.tables.end()) found = dump.tables.find(node.ports[0].guid);
    if (found == dump.tables.end()) {
      if (dump.lists_empty_tables) {
        undumped.push_back(
            absl::StrCat(name, " has no multicast table, so its trees are not judged"));
      }
      continue;
    }
    for (auto& [mlid, ports] : found->second.ports) {
      if (ports.back() > node.port_count()) {
        return file.Error(found->second.line,
                          absl::StrCat("the table of ", name, " names port ", ports.back(),
                                       ", which it does not have"));
      }
      tables[mlid][NodeId(index)] = std::move(ports);
    }
    dump.tables.erase(found);
  }
  if (!dump.tables.empty()) return UnknownSwitch(file, *dump.tables.begin());
  WarnOfFirst(undumped, warnings);
  return tables;
}

}  // namespace weft::fabric
