#include "fabric/topology/topology.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "mad/support/check.h"
#include "mad/support/text.h"

namespace weft::fabric {

NodeId Topology::Add(NodeSpec node) {
  WEFT_CHECK(node.ports.size() >= 2 && node.ports.size() <= kMaxPorts + 1,
             "a node has 1 to 254 ports");
  nodes_.push_back(std::move(node));
  return NodeId(nodes_.size() - 1);
}

void Topology::Connect(PortRef a, PortRef b, mad::LinkRate rate) {
  for (const PortRef end : {a, b}) {
    WEFT_CHECK(end.port >= 1 && end.port <= node(end.node).port_count(), "a cabled port exists");
    WEFT_CHECK(!port(end).peer, "a port takes one cable");
  }
  for (const auto& [end, peer] : {std::pair(a, b), std::pair(b, a)}) {
    PortSpec& spec = nodes_[end.node.value()].ports[end.port];
    spec.peer = peer;
    spec.rate = rate;
  }
}

void Topology::Disconnect(PortRef end) {
  if (const auto peer = std::exchange(nodes_[end.node.value()].ports[end.port].peer, {})) {
    nodes_[peer->node.value()].ports[peer->port].peer.reset();
  }
}

void Topology::SetGuid(NodeId id, Guid guid) {
  NodeSpec& spec = nodes_[id.value()];
  for (PortSpec& end : spec.ports) {
    if (end.guid != Guid()) end.guid = Guid(end.guid.value() - spec.guid.value() + guid.value());
  }
  spec.guid = guid;
}

void Topology::SetLid(PortRef ref, Lid lid, uint8_t lmc) {
  PortSpec& spec = nodes_[ref.node.value()].ports[ref.port];
  spec.lid = lid;
  spec.lmc = lmc;
}

std::optional<PortRef> Topology::FirstCabledHostPort() const {
  for (uint32_t index = 0; index < nodes_.size(); ++index) {
    const PortRef ref = DefaultPort(NodeId(index));
    if (nodes_[index].type == mad::NodeType::kCa && port(ref).peer) return ref;
  }
  return std::nullopt;
}

PortRef Topology::DefaultPort(NodeId id) const {
  const NodeSpec& spec = node(id);
  if (spec.is_switch()) return {id, 0};
  for (PortNumber number = 1; number <= spec.port_count(); ++number) {
    if (spec.ports[number].peer) return {id, number};
  }
  return {id, 1};
}

std::vector<PortRef> Topology::EndPorts() const {
  std::vector<PortRef> ends;
  for (uint32_t index = 0; index < nodes_.size(); ++index) {
    const NodeSpec& spec = nodes_[index];
    if (spec.is_switch()) {
      ends.push_back({NodeId(index), 0});
      continue;
    }
    for (PortNumber number = 1; number <= spec.port_count(); ++number) {
      if (spec.ports[number].peer) ends.push_back({NodeId(index), number});
    }
  }
  return ends;
}

size_t Topology::switch_count() const {
  return std::ranges::count(nodes_, mad::NodeType::kSwitch, &NodeSpec::type);
}

NodeNames::NodeNames(const Topology& topology) {
  const std::vector<NodeSpec>& nodes = topology.nodes();
  for (uint32_t index = 0; index < nodes.size(); ++index) {
    by_description_[nodes[index].description].emplace_back(index);
    // One node's GUID may be another's port GUID; the node comes first.
    by_guid_[nodes[index].guid] = NodeId(index);
    for (const PortSpec& port : nodes[index].ports) {
      if (port.guid != Guid()) by_guid_.try_emplace(port.guid, index);
    }
  }
  for (const NodeSpec& node : nodes) {
    const bool unique = !node.description.empty() && by_description_[node.description].size() == 1;
    names_.push_back(unique ? node.description : FormatGuid(node.guid));
  }
}

std::string NodeNames::PortName(PortRef ref) const {
  return absl::StrCat(QuotedIfNeeded((*this)[ref.node]), ":", ref.port);
}

std::optional<NodeId> NodeNames::Lookup(absl::string_view name) const {
  const auto described = by_description_.find(name);
  if (described != by_description_.end() && described->second.size() == 1) {
    return described->second.front();
  }
  if (const std::optional<uint64_t> number = ParseNumber(name)) {
    if (const auto found = by_guid_.find(Guid(*number)); found != by_guid_.end()) {
      return found->second;
    }
  }
  return std::nullopt;
}

absl::StatusOr<NodeId> NodeNames::Find(absl::string_view name) const {
  if (const std::optional<NodeId> node = Lookup(name)) return *node;
  const auto described = by_description_.find(name);
  if (described == by_description_.end()) {
    return absl::InvalidArgumentError(
        absl::StrCat("unknown node '", Printable(name), "'", DidYouMean(name, names_)));
  }
  constexpr size_t kGuidsShown = 4;
  const absl::Span<const NodeId> sharers = described->second;
  return absl::InvalidArgumentError(absl::StrCat(
      sharers.size(), " nodes are described as '", Printable(name), "'; name one by its GUID: ",
      absl::StrJoin(sharers.subspan(0, kGuidsShown), ", ",
                    [this](std::string* out, NodeId id) { out->append((*this)[id]); }),
      sharers.size() > kGuidsShown ? ", ..." : ""));
}

}  // namespace weft::fabric
