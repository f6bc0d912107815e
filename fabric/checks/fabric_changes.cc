#include "fabric/checks/fabric_changes.h"

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "fabric/checks/route_check.h"
#include "fabric/checks/route_tree.h"
#include "fabric/checks/switch_graph.h"
#include "mad/support/text.h"

namespace weft::fabric {
namespace {

// Finds the nodes and ports of one topology in another.
class Twins {
 public:
  // Both must outlive it.
  Twins(const Topology& own, const Topology& other) : own_(own), other_(other) {
    absl::flat_hash_map<Guid, NodeId> by_guid;
    for (uint32_t index = 0; index < other.nodes().size(); ++index) {
      by_guid.try_emplace(other.nodes()[index].guid, index);
    }
    for (const NodeSpec& node : own.nodes()) {
      const auto found = by_guid.find(node.guid);
      const bool is_same = found != by_guid.end() && other.node(found->second).type == node.type;
      nodes_.push_back(is_same ? std::optional(found->second) : std::nullopt);
    }
  }

  std::optional<NodeId> Of(NodeId node) const { return nodes_[node.value()]; }
  std::optional<PortRef> Of(PortRef ref) const {
    const std::optional<NodeId> node = Of(ref.node);
    if (!node || ref.port > other_.node(*node).port_count()) return std::nullopt;
    return PortRef{*node, ref.port};
  }

  // Whether the other topology has the cable at `end`, which must have one.
  bool HasCable(PortRef end) const {
    const std::optional<PortRef> near = Of(end);
    const std::optional<PortRef> far = Of(*own_.port(end).peer);
    return near && far && other_.port(*near).peer == far;
  }

 private:
  const Topology& own_;
  const Topology& other_;
  std::vector<std::optional<NodeId>> nodes_;
};

std::string NameOfCable(const Topology& topology, const NodeNames& names, PortRef end) {
  return absl::StrCat(names.PortName(end), " to ", names.PortName(*topology.port(end).peer));
}

void ListWhatOtherLacks(const Topology& own, const Topology& other, std::vector<std::string>& nodes,
                        std::vector<std::string>& cables) {
  const Twins twins(own, other);
  const NodeNames names(own);
  for (uint32_t index = 0; index < own.nodes().size(); ++index) {
    if (!twins.Of(NodeId(index))) nodes.push_back(QuotedIfNeeded(names[NodeId(index)]));
  }
  for (const PortRef end : EachCableEnd(own)) {
    if (!twins.HasCable(end)) cables.push_back(NameOfCable(own, names, end));
  }
}

// The routes of one state to one host after another.
class RoutesToHost {
 public:
  RoutesToHost(const Topology& topology, const ForwardingTables& tables)
      : topology_(topology), graph_(topology), tree_(graph_, tables) {}

  const SwitchGraph& graph() const { return graph_; }
  RouteTree& tree() { return tree_; }

  // kNotASwitch if the host has no LID, or no cable to a switch.
  SwitchIndex EntryOf(PortRef host) const {
    const PortSpec& port = topology_.port(host);
    return port.peer && IsUnicast(port.lid) ? graph_.IndexOf(port.peer->node) : kNotASwitch;
  }

  // REQUIRES: the host has an entry.
  void Aim(PortRef host) {
    const PortSpec& port = topology_.port(host);
    tree_.Reset(port.lid, graph_.ChannelOf(EntryOf(host), port.peer->port));
  }

 private:
  const Topology& topology_;
  const SwitchGraph graph_;
  RouteTree tree_;
};

struct AffectedHost {
  PortRef port;
  int64_t pairs = 0;
};

std::vector<Rerouting::Host> MostAffected(std::vector<AffectedHost> hosts, const NodeNames& names) {
  std::ranges::stable_sort(hosts, std::greater(), &AffectedHost::pairs);
  std::vector<Rerouting::Host> most;
  for (const AffectedHost& host : hosts) {
    if (host.pairs == 0 || most.size() == kMaxFindings) break;
    most.push_back({names.PortName(host.port), static_cast<uint64_t>(host.pairs)});
  }
  return most;
}

}  // namespace

std::vector<PortRef> EachCableEnd(const Topology& topology) {
  std::vector<PortRef> cables;
  for (uint32_t index = 0; index < topology.nodes().size(); ++index) {
    for (int port = 1; port <= topology.nodes()[index].port_count(); ++port) {
      const PortRef end{NodeId(index), static_cast<PortNumber>(port)};
      if (topology.port(end).peer >= end) cables.push_back(end);
    }
  }
  return cables;
}

FabricChanges CompareFabrics(const Topology& before, const Topology& after) {
  FabricChanges changes;
  ListWhatOtherLacks(before, after, changes.nodes_removed, changes.cables_removed);
  ListWhatOtherLacks(after, before, changes.nodes_added, changes.cables_added);
  const Twins twins(after, before);
  const NodeNames names(after);
  for (const PortRef end : EachCableEnd(after)) {
    if (!twins.HasCable(end)) continue;
    const mad::LinkRate old_rate = before.port(*twins.Of(end)).rate;
    if (old_rate == after.port(end).rate) continue;
    changes.rates_changed.push_back(absl::StrCat(NameOfCable(after, names, end), ": ",
                                                 old_rate.text(), ", now ",
                                                 after.port(end).rate.text()));
  }
  for (const PortRef end : after.EndPorts()) {
    const std::optional<PortRef> twin = twins.Of(end);
    const Lid old_lid = twin ? before.port(*twin).lid : Lid(0);
    const Lid lid = after.port(end).lid;
    if (!IsUnicast(old_lid) || !IsUnicast(lid) || old_lid == lid) continue;
    changes.lids_changed.push_back(
        absl::StrCat(names.PortName(end), ": ", old_lid.value(), ", now ", lid.value()));
  }
  return changes;
}

Rerouting FindRerouting(const Topology& before, const ForwardingTables& tables_before,
                        const Topology& after, const ForwardingTables& tables_after,
                        const NodeNames& names) {
  const Twins twins(after, before);
  RoutesToHost old(before, tables_before);
  RoutesToHost now(after, tables_after);

  // Hosts that entered at one switch, and now enter at one, by the same cable or not, share a fate.
  using Entries = std::tuple<SwitchIndex, SwitchIndex, bool>;
  struct Sources {
    uint64_t hosts = 0;
    uint64_t rerouted_destinations = 0;
  };
  std::map<Entries, Sources> sources;
  std::vector<AffectedHost> hosts;
  std::vector<const Sources*> sources_of_hosts;
  for (const PortRef end : after.EndPorts()) {
    const std::optional<PortRef> twin = twins.Of(end);
    if (end.port == 0 || !twin) continue;
    const Entries entries(old.EntryOf(*twin), now.EntryOf(end), twins.HasCable(end));
    if (std::get<0>(entries) == kNotASwitch || std::get<1>(entries) == kNotASwitch) continue;
    ++sources[entries].hosts;
    hosts.push_back({end});
    sources_of_hosts.push_back(&sources[entries]);
  }

  const auto is_same_route = [&](SwitchIndex old_at, SwitchIndex at) {
    for (; at != kNotASwitch;
         at = now.tree().step(at).next, old_at = old.tree().step(old_at).next) {
      const PortRef exit = now.graph().sender(now.tree().step(at).channel);
      if (twins.Of(exit) != old.graph().sender(old.tree().step(old_at).channel) ||
          !twins.HasCable(exit)) {
        return false;
      }
    }
    return true;
  };
  uint64_t rerouted = 0;
  for (size_t i = 0; i < hosts.size(); ++i) {
    old.Aim(*twins.Of(hosts[i].port));
    now.Aim(hosts[i].port);
    for (auto& [entries, group] : sources) {
      const auto [old_entry, entry, has_same_cable] = entries;
      if (!old.tree().Follow(old_entry) || !now.tree().Follow(entry)) continue;
      if (has_same_cable && is_same_route(old_entry, entry)) continue;
      // No host sends to itself, though its group counts it as a destination.
      const int64_t itself = &group == sources_of_hosts[i] ? 1 : 0;
      rerouted += group.hosts - itself;
      hosts[i].pairs += static_cast<int64_t>(group.hosts) - 2 * itself;
      ++group.rerouted_destinations;
    }
  }
  for (size_t i = 0; i < hosts.size(); ++i) {
    hosts[i].pairs += static_cast<int64_t>(sources_of_hosts[i]->rerouted_destinations);
  }
  return {rerouted, MostAffected(std::move(hosts), names)};
}

}  // namespace weft::fabric
