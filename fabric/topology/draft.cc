#include "fabric/topology/draft.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"

namespace weft::fabric {
namespace {

// The ends of a cable that retrained during the dump disagree; it carries the lesser rate.
mad::LinkRate AgreedRate(std::optional<mad::LinkRate> a, std::optional<mad::LinkRate> b) {
  if (a && b) return a->data_bits_per_second() <= b->data_bits_per_second() ? *a : *b;
  return a.value_or(b.value_or(mad::LinkRate()));
}

const DraftCable* CableAt(const DraftNode& node, PortNumber port) {
  const auto found = std::ranges::find(node.cables, port, &DraftCable::port);
  return found == node.cables.end() ? nullptr : &*found;
}

std::string NameInFile(const DraftNode& node) {
  const std::string& description = node.spec.description;
  if (description.empty() || description == node.id) return Quoted(node.id);
  return absl::StrCat(Quoted(node.id), " (", Printable(description), ")");
}

class Assembler {
 public:
  Assembler(Draft draft, const TextFile& file) : draft_(std::move(draft)), file_(file) {}

  absl::StatusOr<Topology> Run() {
    WEFT_RETURN_IF_ERROR(IndexNodes());
    for (const DraftNode& node : draft_) WEFT_RETURN_IF_ERROR(CheckOwnPorts(node));
    for (uint32_t index = 0; index < draft_.size(); ++index) {
      for (const DraftCable& cable : draft_[index].cables) {
        WEFT_RETURN_IF_ERROR(JoinEnds(NodeId(index), cable));
      }
    }
    WEFT_RETURN_IF_ERROR(CheckLastLineIsWhole());
    for (const DraftNode& node : draft_) WEFT_RETURN_IF_ERROR(ClaimGuids(node));
    Topology topology;
    for (DraftNode& node : draft_) {
      MakeUpGuids(node.spec);
      topology.Add(std::move(node.spec));
    }
    for (const JoinedCable& cable : cables_) topology.Connect(cable.a, cable.b, cable.rate);
    return topology;
  }

 private:
  struct JoinedCable {
    PortRef a;
    PortRef b;
    mad::LinkRate rate;
  };
  using GuidOwners = absl::flat_hash_map<Guid, const DraftNode*>;

  absl::Status IndexNodes() {
    if (draft_.size() > kMaxNodes) {
      return file_.Error(draft_[kMaxNodes].line,
                         absl::StrCat("more than the limit of ", kMaxNodes, " nodes"));
    }
    for (uint32_t index = 0; index < draft_.size(); ++index) {
      const DraftNode& node = draft_[index];
      const auto [first, added] = by_id_.try_emplace(node.id, index);
      if (!added) {
        return file_.Error(node.line, absl::StrCat("duplicate node ", NameInFile(node),
                                                   ": it is already defined on line ",
                                                   draft_[first->second.value()].line));
      }
    }
    return absl::OkStatus();
  }

  absl::Status CheckPortExists(const DraftNode& node, PortNumber port, int line) const {
    if (port <= node.spec.port_count()) return absl::OkStatus();
    return file_.Error(
        line, absl::StrFormat("%s has no port %d: line %d gives it %d", NameInFile(node), port,
                              node.line, node.spec.port_count()));
  }

  absl::Status CheckOwnPorts(const DraftNode& node) const {
    for (const DraftCable& cable : node.cables) {
      WEFT_RETURN_IF_ERROR(CheckPortExists(node, cable.port, cable.line));
      if (const DraftCable* first = CableAt(node, cable.port); first != &cable) {
        return file_.Error(cable.line, absl::StrFormat("port %d of %s is already listed on line %d",
                                                       cable.port, NameInFile(node), first->line));
      }
    }
    return absl::OkStatus();
  }

  absl::Status UnknownPeer(const DraftCable& cable) const {
    std::vector<std::string> ids;
    for (const DraftNode& node : draft_) ids.push_back(node.id);
    // The node that claims the other end of this cable is the likeliest, if there is one.
    for (const DraftNode& node : draft_) {
      const DraftCable* back = CableAt(node, cable.peer_port);
      const auto near = back == nullptr ? by_id_.end() : by_id_.find(back->peer_id);
      if (near != by_id_.end() &&
          CableAt(draft_[near->second.value()], back->peer_port) == &cable) {
        ids = {node.id};
      }
    }
    return file_.Error(cable.line, absl::StrFormat("port %d leads to unknown node %s, which the "
                                                   "file does not define%s",
                                                   cable.port, Quoted(cable.peer_id),
                                                   DidYouMean(cable.peer_id, ids)));
  }

  absl::Status JoinEnds(NodeId id, const DraftCable& cable) {
    const auto found = by_id_.find(cable.peer_id);
    if (found == by_id_.end()) return UnknownPeer(cable);
    const DraftNode& node = draft_[id.value()];
    DraftNode& peer = draft_[found->second.value()];
    WEFT_RETURN_IF_ERROR(CheckPortExists(peer, cable.peer_port, cable.line));
    const DraftCable* back = CableAt(peer, cable.peer_port);
    if (back == &cable && !node.spec.is_switch()) {
      return file_.Error(
          cable.line,
          absl::StrCat("port ", cable.port,
                       " is cabled to itself, but only a switch may have a loopback plug"));
    }
    if (back == nullptr || back->peer_id != node.id || back->peer_port != cable.port) {
      return Disagreement(node, cable, peer, back);
    }
    Guid& peer_guid = peer.spec.ports[cable.peer_port].guid;
    if (!peer.spec.is_switch() && peer_guid == Guid()) peer_guid = cable.peer_port_guid;
    const JoinedCable joined{
        {id, cable.port}, {found->second, cable.peer_port}, AgreedRate(cable.rate, back->rate)};
    if (joined.a <= joined.b) cables_.push_back(joined);
    return absl::OkStatus();
  }

  absl::Status Disagreement(const DraftNode& node, const DraftCable& cable, const DraftNode& peer,
                            const DraftCable* back) const {
    const std::string claim = absl::StrFormat("port %d of %s leads to port %d of %s", cable.port,
                                              NameInFile(node), cable.peer_port, NameInFile(peer));
    if (back == nullptr) {
      return file_.Error(cable.line,
                         absl::StrFormat("one-sided cable: %s, but that node (line %d) lists no "
                                         "cable there",
                                         claim, peer.line));
    }
    const auto other = by_id_.find(back->peer_id);
    if (other == by_id_.end()) return UnknownPeer(*back);
    return file_.Error(
        cable.line,
        absl::StrFormat("two cables on one port: %s, but line %d cables that to port %d of %s",
                        claim, back->line, back->peer_port,
                        NameInFile(draft_[other->second.value()])));
  }

  // A dump that is cut in its last comment has every node and cable. But an adapter's LID and LMC
  // stand only there, before the peer's description. Some files describe no peers, or only some.
  absl::Status CheckLastLineIsWhole() const {
    size_t undescribed = 0;
    for (const DraftNode& node : draft_) {
      undescribed += std::ranges::count(node.cables, false, &DraftCable::describes_peer);
    }
    if (undescribed != 1) return absl::OkStatus();
    const DraftNode& last = draft_.back();
    if (last.spec.is_switch() || last.cables.empty() || last.cables.back().describes_peer) {
      return absl::OkStatus();
    }
    return file_.Error(last.cables.back().line,
                       "this line lacks the peer's description, which every other cable's line "
                       "has; is the file truncated?");
  }

  absl::Status Claim(GuidOwners& owners, Guid guid, const DraftNode& node) const {
    if (guid == Guid()) return absl::OkStatus();
    const DraftNode* owner = owners.try_emplace(guid, &node).first->second;
    if (owner == &node) return absl::OkStatus();
    return file_.Error(
        node.line, absl::StrFormat("duplicate GUID %s: %s on line %d has it too", FormatGuid(guid),
                                   NameInFile(*owner), owner->line));
  }

  absl::Status ClaimGuids(const DraftNode& node) {
    WEFT_RETURN_IF_ERROR(Claim(node_guids_, node.spec.guid, node));
    for (const PortSpec& port : node.spec.ports) {
      WEFT_RETURN_IF_ERROR(Claim(port_guids_, port.guid, node));
    }
    return absl::OkStatus();
  }

  // Leaves room after it for the GUIDs of a node's ports.
  Guid FreshGuid() {
    do {
      last_fresh_guid_ += kMaxPorts + 2;
    } while (node_guids_.contains(Guid(last_fresh_guid_)) ||
             port_guids_.contains(Guid(last_fresh_guid_)));
    return Guid(last_fresh_guid_);
  }

  // By custom, a port's GUID is its node's plus its number.
  void MakeUpGuids(NodeSpec& spec) {
    if (spec.guid == Guid()) spec.guid = FreshGuid();
    if (spec.system_image_guid == Guid()) spec.system_image_guid = spec.guid;
    const int last = spec.is_switch() ? 0 : spec.port_count();
    for (int number = spec.is_switch() ? 0 : 1; number <= last; ++number) {
      Guid& guid = spec.ports[number].guid;
      if (guid != Guid()) continue;
      guid = Guid(spec.guid.value() + number);
      if (guid == Guid() || port_guids_.contains(guid)) guid = FreshGuid();
      port_guids_.emplace(guid, nullptr);
    }
  }

  Draft draft_;
  const TextFile& file_;
  absl::flat_hash_map<absl::string_view, NodeId> by_id_;
  std::vector<JoinedCable> cables_;
  GuidOwners node_guids_;
  GuidOwners port_guids_;
  uint64_t last_fresh_guid_ = 0x0200'0000'0000'0000;  // Locally administered.
};

}  // namespace

std::string IbnetdiscoverId(mad::NodeType type, Guid guid) {
  const char* prefix = type == mad::NodeType::kSwitch ? "S-"
                       : type == mad::NodeType::kCa   ? "H-"
                                                      : "R-";
  return absl::StrCat(prefix, absl::Hex(guid.value(), absl::kZeroPad16));
}

absl::StatusOr<PortNumber> CheckedPort(std::optional<uint64_t> number) {
  if (number && *number >= 1 && *number <= kMaxPorts) return static_cast<PortNumber>(*number);
  return absl::InvalidArgumentError(absl::StrCat("expected a port number from 1 to ", kMaxPorts,
                                                 number ? absl::StrCat(", not ", *number) : ""));
}

absl::StatusOr<Lid> CheckedLid(std::optional<uint64_t> number) {
  // Some adapters show the permissive LID until they get one.
  if (number == kPermissiveLid.value()) return Lid();
  if (number && *number <= kLastUnicastLid.value()) return Lid(*number);
  return absl::InvalidArgumentError(absl::StrCat("expected a LID from 0 to ",
                                                 kLastUnicastLid.value(),
                                                 number ? absl::StrCat(", not ", *number) : ""));
}

absl::StatusOr<Topology> Assemble(Draft draft, const TextFile& file) {
  return Assembler(std::move(draft), file).Run();
}

}  // namespace weft::fabric
