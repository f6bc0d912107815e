#include "sm/plan/multicast_trees.h"

#include <algorithm>
#include <cstdint>
#include <tuple>

#include "mad/wire/link_rate.h"

namespace weft::sm {
namespace {

// Rendezvous hashing: keys spread over the switches, and a switch that goes moves only its own
// keys.
uint64_t AffinityOf(Guid node, uint64_t key) {
  constexpr uint64_t kGoldenRatio = 0x9e37'79b9'7f4a'7c15;
  uint64_t bits = (node.value() * kGoldenRatio + key) * kGoldenRatio;
  bits ^= bits >> 32;
  return bits * kGoldenRatio;
}

uint64_t CostOfUplink(const Node& node, PortNumber port) {
  constexpr uint64_t kTenTerabits = 10'000'000'000'000;
  const std::optional<mad::LinkRate> rate = mad::LinkRate::Of(
      node.ports[port].info, node.ports[0].info.Get(mad::kPortInfo.capability_mask));
  return kTenTerabits / rate.value_or(mad::LinkRate()).data_bits_per_second();
}

// The members at and below one switch of a tree.
struct Branch {
  size_t members = 0;
  size_t receivers = 0;
  NodeIndex root = 0;
};

}  // namespace

std::vector<PortRef> MulticastTrees::ExitsOf(const GroupMembers& group) {
  const Parents* tree = group.members.empty() ? nullptr : SpanningTreeFor(group);
  if (tree == nullptr) return {};
  const Parents& parents = *tree;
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

MulticastTrees::Lane MulticastTrees::MakeLane(uint8_t sl) const {
  Lane lane{.uplinks = std::vector<std::vector<Uplink>>(subnet_.nodes().size())};
  std::vector<std::vector<NodeIndex>> children(subnet_.nodes().size());
  std::vector<size_t> unplaced_parents(subnet_.nodes().size());
  for (const NodeIndex index : subnet_.Switches()) {
    const Node& node = subnet_.node(index);
    if (!Forwards(index) || node.multicast_uplinks.empty()) continue;
    for (const PortNumber port : node.multicast_uplinks[sl % node.multicast_uplinks.size()]) {
      // A user's engine may name any port.
      const std::optional<PortRef> peer =
          port <= node.port_count() ? node.ports[port].peer : std::nullopt;
      if (!peer || !Forwards(peer->node)) continue;
      lane.uplinks[index].push_back({port, peer->node, CostOfUplink(node, port)});
      children[peer->node].push_back(index);
    }
    unplaced_parents[index] = lane.uplinks[index].size();
    if (unplaced_parents[index] == 0) lane.top_down.push_back(index);
  }
  for (size_t next = 0; next < lane.top_down.size(); ++next) {
    const NodeIndex index = lane.top_down[next];
    if (children[index].empty()) lane.hubs.push_back(index);
    for (const NodeIndex child : children[index]) {
      if (--unplaced_parents[child] == 0) lane.top_down.push_back(child);
    }
  }
  return lane;
}

MulticastTrees::Parents MulticastTrees::MakeSpanningTree(const Lane& lane, NodeIndex hub) const {
  // The distance of a switch that is cut off by switches that cannot forward multicast.
  constexpr uint64_t kCutOff = UINT64_MAX / 2;
  const uint64_t key = subnet_.node(hub).guid().value();
  // All switches break ties alike, so that they meet in the same parent.
  const auto nearest = [&](NodeIndex index, const std::vector<uint64_t>& distances) {
    return std::ranges::min(lane.uplinks[index], {}, [&](const Uplink& uplink) {
      const Guid parent = subnet_.node(uplink.parent).guid();
      return std::tuple(distances[uplink.parent] + uplink.cost, AffinityOf(parent, key),
                        AffinityOf(parent, key + uplink.port));
    });
  };

  std::vector<uint64_t> to_top(subnet_.nodes().size());
  for (const NodeIndex index : lane.top_down) {
    if (lane.uplinks[index].empty()) continue;
    const Uplink uplink = nearest(index, to_top);
    to_top[index] = to_top[uplink.parent] + uplink.cost;
  }

  // The hub takes its shortest way to the top, and the other switches join that way.
  Parents parents(subnet_.nodes().size());
  std::vector<uint64_t> to_hub(subnet_.nodes().size(), kCutOff);
  to_hub[hub] = 0;
  for (NodeIndex at = hub; !lane.uplinks[at].empty();) {
    const Uplink uplink = nearest(at, to_top);
    parents[at] = uplink.port;
    to_hub[uplink.parent] = to_hub[at] + uplink.cost;
    at = uplink.parent;
  }
  for (const NodeIndex index : lane.top_down) {
    if (parents[index] || lane.uplinks[index].empty()) continue;
    const Uplink uplink = nearest(index, to_hub);
    parents[index] = uplink.port;
    to_hub[index] = to_hub[uplink.parent] + uplink.cost;
  }
  return parents;
}

const MulticastTrees::Parents* MulticastTrees::SpanningTreeFor(const GroupMembers& group) {
  const auto [lane_entry, is_new_lane] = lanes_by_sl_.try_emplace(group.sl);
  Lane& lane = lane_entry->second;
  if (is_new_lane) lane = MakeLane(group.sl);
  if (lane.hubs.empty()) return nullptr;
  const NodeIndex hub = std::ranges::max(lane.hubs, {}, [&](NodeIndex index) {
    return AffinityOf(subnet_.node(index).guid(), group.mlid.value());
  });
  const auto [entry, is_new] = lane.trees_by_hub.try_emplace(hub);
  if (is_new) entry->second = MakeSpanningTree(lane, hub);
  return &entry->second;
}

}  // namespace weft::sm
