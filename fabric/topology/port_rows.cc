#include "fabric/topology/port_rows.h"

#include <algorithm>
#include <string>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_format.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"

namespace weft::fabric {
namespace {

class RowGatherer {
 public:
  RowGatherer(std::vector<PortRow> rows, const TextFile& file)
      : rows_(std::move(rows)), file_(file) {}

  absl::StatusOr<Draft> Run() {
    for (const PortRow& row : rows_) {
      ++rows_of_guid_[row.own.guid];
      const auto [entry, added] = guid_by_look_.try_emplace(LookOf(row.own), row.own.guid);
      if (!added && entry->second != row.own.guid) entry->second = Guid();
    }
    for (const PortRow& row : rows_) AddPort(row);
    for (const PortRow& row : rows_) {
      if (row.peer) WEFT_RETURN_IF_ERROR(AddCable(row, *row.peer));
    }
    return std::move(draft_);
  }

 private:
  // All that iblinkinfo tells of a peer.
  using Look = std::tuple<Lid, PortNumber, absl::string_view>;
  static Look LookOf(const RowEnd& end) { return {end.lid, end.port, end.description}; }

  Guid AdapterGuid(const RowEnd& port) const {
    const Guid customary(port.guid.value() - port.port);
    const auto sibling = node_by_guid_.find(customary);
    const bool taken = rows_of_guid_.contains(customary) ||
                       (sibling != node_by_guid_.end() &&
                        draft_[sibling->second].spec.description != port.description);
    return taken ? port.guid : customary;
  }

  void AddPort(const PortRow& row) {
    const RowEnd& own = row.own;
    // Only a switch has one GUID for several ports.
    const mad::NodeType type = row.type.value_or(
        rows_of_guid_[own.guid] > 1 ? mad::NodeType::kSwitch : mad::NodeType::kCa);
    const Guid guid = type == mad::NodeType::kSwitch ? own.guid : AdapterGuid(own);
    const auto [entry, added] = node_by_guid_.try_emplace(guid, draft_.size());
    if (added) {
      draft_.push_back(
          {.line = row.line,
           .id = IbnetdiscoverId(type, guid),
           .spec = {.type = type, .guid = guid, .description = std::string(own.description)}});
    }
    node_by_port_guid_[own.guid] = entry->second;
    NodeSpec& spec = draft_[entry->second].spec;
    spec.ports.resize(std::max<size_t>(spec.ports.size(), own.port + 1));
    spec.ports[spec.is_switch() ? 0 : own.port] = {.guid = own.guid, .lid = own.lid};
  }

  absl::Status AddCable(const PortRow& row, const RowEnd& peer) {
    Guid guid = peer.guid;
    const auto look = guid_by_look_.find(LookOf(peer));
    if (guid == Guid() && look != guid_by_look_.end()) {
      guid = look->second;
      if (guid == Guid()) {
        return PeerError(row, peer, "fits several nodes; `iblinkinfo --line` tells them apart");
      }
    }
    const auto found = node_by_port_guid_.find(guid);
    if (found == node_by_port_guid_.end()) {
      return PeerError(row, peer, "has no line of its own; is this only part of the fabric?");
    }
    draft_[node_by_port_guid_[row.own.guid]].cables.push_back({.line = row.line,
                                                               .port = row.own.port,
                                                               .peer_id = draft_[found->second].id,
                                                               .peer_port = peer.port,
                                                               .rate = row.rate});
    return absl::OkStatus();
  }

  absl::Status PeerError(const PortRow& row, const RowEnd& peer, absl::string_view cause) const {
    return file_.Error(row.line,
                       absl::StrFormat("the peer, port %d of %s with LID %d, %s", peer.port,
                                       Quoted(peer.description), peer.lid.value(), cause));
  }

  std::vector<PortRow> rows_;
  const TextFile& file_;
  Draft draft_;
  absl::flat_hash_map<Guid, int> rows_of_guid_;
  absl::flat_hash_map<Look, Guid> guid_by_look_;  // 0 where several ports look alike.
  absl::flat_hash_map<Guid, size_t> node_by_guid_;
  absl::flat_hash_map<Guid, size_t> node_by_port_guid_;
};

}  // namespace

absl::StatusOr<Draft> GatherRows(std::vector<PortRow> rows, const TextFile& file) {
  return RowGatherer(std::move(rows), file).Run();
}

}  // namespace weft::fabric
