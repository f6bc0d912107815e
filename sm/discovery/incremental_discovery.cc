#include "sm/discovery/incremental_discovery.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace weft::sm {
namespace {

void ReusePort(const Port& before, Port& now) {
  now.info = before.info;
  now.known = true;
}

void ReuseDescription(const Node& before, Node& now) {
  now.description = before.description;
  now.is_described = before.is_described;
}

// False if the picture has that port already, or another kind of node under its GUID.
bool ReuseAdapter(const Subnet& previous, PortRef old, PortRef from, Subnet& subnet,
                  Sightings& sightings) {
  const Node& before = previous.node(old.node);
  const Guid guid = previous.port(old).guid;
  DirectedPath path = subnet.PathTo(from);
  const std::optional<NodeIndex> known = subnet.FindNode(before.guid());
  if (subnet.FindPort(guid) || path.size() == mad::kMaxHops ||
      (known && (subnet.node(*known).is_switch() ||
                 subnet.node(*known).port_count() != before.port_count() ||
                 subnet.port({*known, old.port}).guid != Guid(0)))) {
    return false;
  }
  const PortRef entry{known ? *known : subnet.AddNode(before.info), old.port};
  path.push_back(from.port);
  subnet.AddEndPort(entry, guid, std::move(path));
  if (!known) ReuseDescription(before, subnet.node(entry.node));
  ReusePort(previous.port(old), subnet.port(entry));
  sightings.Add(from, entry);
  sightings.Add(entry, from);
  return true;
}

}  // namespace

const Node* FindUnchangedSwitch(const Subnet& previous, const Node& now) {
  const std::optional<NodeIndex> index = previous.FindNode(now.guid());
  if (!index || now.switch_info.Get(mad::kSwitchInfo.port_state_change)) return nullptr;
  const Node& before = previous.node(*index);
  const bool is_same = before.switch_info == now.switch_info && before.is_switch() &&
                       before.port_count() == now.port_count() &&
                       std::ranges::all_of(before.ports, &Port::known);
  return is_same ? &before : nullptr;
}

std::vector<PortRef> ReuseSwitch(const Subnet& previous, const Node& before, NodeIndex index,
                                 Subnet& subnet, Sightings& sightings) {
  ReuseDescription(before, subnet.node(index));
  std::vector<PortRef> exits;
  for (PortNumber number = 0; number <= before.port_count(); ++number) {
    const Port& port = before.ports[number];
    ReusePort(port, subnet.port({index, number}));
    if (number == 0 || port.state() == mad::PortState::kDown) continue;
    // Another SM's port is read, since its IsSM may have gone.
    const bool has_plain_adapter =
        port.peer && !previous.node(port.peer->node).is_switch() &&
        (previous.port(*port.peer).info.Get(mad::kPortInfo.capability_mask) & mad::kIsSm) == 0;
    if (!has_plain_adapter ||
        !ReuseAdapter(previous, *port.peer, {index, number}, subnet, sightings)) {
      exits.push_back({index, number});
    }
  }
  return exits;
}

bool ReuseCable(const Subnet& previous, PortRef from, const Subnet& subnet, Sightings& sightings) {
  const NodeIndex old = *previous.FindNode(subnet.node(from.node).guid());
  const std::optional<PortRef>& peer = previous.port({old, from.port}).peer;
  if (!peer || !previous.node(peer->node).is_switch()) return false;
  const std::optional<NodeIndex> found = subnet.FindNode(previous.node(peer->node).guid());
  if (!found || !subnet.node(*found).is_switch() || peer->port > subnet.node(*found).port_count())
    return false;
  sightings.Add(from, {*found, peer->port});
  return true;
}

}  // namespace weft::sm
