#include "sm/plan/multicast_trees.h"

#include <algorithm>
#include <cstdint>
#include <utility>

namespace weft::sm {
namespace {

// Rendezvous hashing: groups spread over the roots, and a root that goes moves only its own.
uint64_t AffinityOf(Guid root, Lid mlid) {
  constexpr uint64_t kGoldenRatio = 0x9e37'79b9'7f4a'7c15;
  uint64_t bits = (root.value() * kGoldenRatio + mlid.value()) * kGoldenRatio;
  bits ^= bits >> 32;
  return bits * kGoldenRatio;
}

// The members at and below one switch of a tree.
struct Branch {
  size_t members = 0;
  size_t receivers = 0;
  NodeIndex root = 0;
};

}  // namespace

MulticastTrees::MulticastTrees(const Subnet& subnet) : subnet_(subnet) {
  std::vector<NodeIndex> leaves;
  for (const NodeIndex index : subnet.Switches()) {
    if (!Forwards(index)) continue;
    switches_.push_back(index);
    const auto leads_to_host = [&](const Port& port) {
      return port.peer && !subnet.node(port.peer->node).is_switch();
    };
    if (std::ranges::any_of(subnet.node(index).ports, leads_to_host)) leaves.push_back(index);
  }
  std::vector<bool> reached(subnet.nodes().size());
  Parents unused(subnet.nodes().size());
  roots_ = leaves.empty() ? switches_ : Spread(std::move(leaves), reached, unused);
}

std::vector<PortRef> MulticastTrees::ExitsOf(const GroupMembers& group) {
  if (switches_.empty() || group.members.empty()) return {};
  const Parents& parents = SpanningTreeFor(group.mlid);
  const auto parent_of = [&](NodeIndex index) -> std::optional<PortRef> {
    if (!parents[index]) return std::nullopt;
    return subnet_.port({index, *parents[index]}).peer;
  };

  std::vector<PortRef> exits;
  std::map<NodeIndex, Branch> branches;
  for (const GroupMembers::Member& member : group.members) {
    const std::optional<PortRef> end = subnet_.FindPort(member.port);
    if (!end) continue;
    const std::optional<PortRef> entry =
        subnet_.node(end->node).is_switch() ? end : subnet_.port(*end).peer;
    if (!entry || !Forwards(entry->node)) continue;
    if (member.receives) exits.push_back(*entry);
    NodeIndex root = entry->node;
    while (const std::optional<PortRef> parent = parent_of(root)) root = parent->node;
    for (std::optional<PortRef> at = entry; at; at = parent_of(at->node)) {
      Branch& branch = branches[at->node];
      branch = {branch.members + 1, branch.receivers + (member.receives ? 1 : 0), root};
    }
  }

  for (const auto& [index, branch] : branches) {
    const std::optional<PortRef> parent = parent_of(index);
    if (!parent) continue;
    const Branch& all = branches.at(branch.root);
    if (all.receivers > branch.receivers) exits.push_back(*subnet_.port(*parent).peer);
    if (all.members > branch.members && branch.receivers > 0) exits.push_back(*parent);
  }
  return exits;
}

bool MulticastTrees::Forwards(NodeIndex index) const {
  const Node& node = subnet_.node(index);
  return node.is_switch() && node.switch_info.Get(mad::kSwitchInfo.multicast_fdb_cap) != 0;
}

std::vector<NodeIndex> MulticastTrees::Spread(std::vector<NodeIndex> roots,
                                              std::vector<bool>& reached, Parents& parents) const {
  std::vector<NodeIndex> level = std::move(roots);
  for (const NodeIndex index : level) reached[index] = true;
  while (true) {
    std::vector<NodeIndex> next;
    for (const NodeIndex index : level) {
      for (const Port& port : subnet_.node(index).ports) {
        if (!port.peer || reached[port.peer->node] || !Forwards(port.peer->node)) continue;
        reached[port.peer->node] = true;
        parents[port.peer->node] = port.peer->port;
        next.push_back(port.peer->node);
      }
    }
    if (next.empty()) return level;
    level = std::move(next);
  }
}

const MulticastTrees::Parents& MulticastTrees::SpanningTreeFor(Lid mlid) {
  const NodeIndex root = *std::ranges::max_element(
      roots_, {}, [&](NodeIndex index) { return AffinityOf(subnet_.node(index).guid(), mlid); });
  const auto [entry, is_new] = trees_by_root_.try_emplace(root, subnet_.nodes().size());
  if (!is_new) return entry->second;
  std::vector<bool> reached(subnet_.nodes().size());
  Spread({root}, reached, entry->second);
  // Switches that cannot forward multicast may cut others off, which then get trees of their own.
  for (const NodeIndex index : switches_) {
    if (!reached[index]) Spread({index}, reached, entry->second);
  }
  return entry->second;
}

}  // namespace weft::sm
