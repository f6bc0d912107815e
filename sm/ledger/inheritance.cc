#include "sm/ledger/inheritance.h"

#include <algorithm>
#include <optional>

namespace weft::sm {
namespace {

bool IsStillEnrolled(const Subnet& written, const Port& before, const Port& now) {
  return before.configured_by_us && now.info.Get(mad::kPortInfo.lid) == before.lid &&
         now.info.Get(mad::kPortInfo.master_sm_lid) == written.sm_lid();
}

bool StayedActive(const Port& before, const Port& now) {
  return before.state() == mad::PortState::kActive && now.state() == mad::PortState::kActive;
}

void CopyTables(const Port& before, Port& now) {
  now.p_keys = before.p_keys;
  now.sl_to_vl = before.sl_to_vl;
  now.vl_arbitration_low = before.vl_arbitration_low;
  now.vl_arbitration_high = before.vl_arbitration_high;
}

void InheritSwitch(const Node& before, Node& now) {
  now.ports[0].configured_by_us = true;
  now.multicast_table = before.multicast_table;
  for (size_t port = 0; port < std::min(before.ports.size(), now.ports.size()); ++port) {
    if (port == 0 || StayedActive(before.ports[port], now.ports[port])) {
      CopyTables(before.ports[port], now.ports[port]);
    }
  }
}

// Nothing if a cable on the way is gone.
std::optional<PortRef> EndOfPath(const Subnet& subnet, const DirectedPath& path) {
  std::optional<PortRef> at = subnet.sm_port();
  for (const PortNumber exit : path) {
    if (!at || exit > subnet.node(at->node).port_count()) return std::nullopt;
    at = subnet.port({at->node, exit}).peer;
  }
  return at ? std::optional(subnet.EndPortOf(*at)) : std::nullopt;
}

}  // namespace

void DoubtRecabledPorts(const Subnet& subnet, Subnet& written) {
  for (const PortRef ref : written.EndPorts()) {
    Port& meant = written.port(ref);
    const std::optional<PortRef> reached = EndOfPath(subnet, meant.path);
    if (!reached || subnet.port(*reached).guid == meant.guid) continue;
    meant.configured_by_us = false;
    if (const auto other = written.FindPort(subnet.port(*reached).guid))
      written.port(*other).configured_by_us = false;
  }
}

const Node* FindUntouchedSwitch(const Subnet* written, const Subnet& subnet, const Node& node) {
  if (written == nullptr || written->sm_lid() != subnet.sm_lid()) return nullptr;
  const std::optional<NodeIndex> index = written->FindNode(node.guid());
  if (!index) return nullptr;
  const Node& old = written->node(*index);
  const bool is_untouched = IsStillEnrolled(*written, old.ports[0], node.ports[0]) &&
                            node.switch_info.Get(mad::kSwitchInfo.linear_fdb_top).value() + 1U ==
                                old.forwarding_table.size();
  return is_untouched ? &old : nullptr;
}

void Inherit(const Subnet& written, Subnet& subnet) {
  for (const PortRef ref : subnet.EndPorts()) {
    Node& node = subnet.node(ref.node);
    if (node.is_switch()) {
      if (const Node* before = FindUntouchedSwitch(&written, subnet, node)) {
        InheritSwitch(*before, node);
      }
    } else if (const std::optional<PortRef> old = written.FindPort(subnet.port(ref).guid)) {
      const Port& before = written.port(*old);
      Port& now = subnet.port(ref);
      now.configured_by_us = IsStillEnrolled(written, before, now);
      if (now.configured_by_us && StayedActive(before, now)) CopyTables(before, now);
    }
  }
}

}  // namespace weft::sm
