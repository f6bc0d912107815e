#include "sm/ledger/write_ledger.h"

#include <algorithm>
#include <numeric>

namespace weft::sm {
namespace {

// The port that `path` leads to, or nothing if a cable on the way is gone.
std::optional<PortRef> EndOfPath(const Subnet& subnet, const DirectedPath& path) {
  std::optional<PortRef> at = subnet.sm_port();
  for (const PortNumber exit : path) {
    if (!at || exit > subnet.node(at->node).port_count()) return std::nullopt;
    at = subnet.port({at->node, exit}).peer;
  }
  return at ? std::optional(subnet.EndPortOf(*at)) : std::nullopt;
}

// An SMP goes where its path leads. If a path of `written` now ends at another port, Sets for the
// one may have gone to the other, so neither can be trusted.
absl::flat_hash_set<Guid> RecabledPorts(const Subnet& written, const Subnet& now) {
  absl::flat_hash_set<Guid> ports;
  for (const PortRef ref : written.EndPorts()) {
    const Port& meant = written.port(ref);
    const std::optional<PortRef> reached = EndOfPath(now, meant.path);
    if (reached && now.port(*reached).guid != meant.guid) {
      ports.insert({meant.guid, now.port(*reached).guid});
    }
  }
  return ports;
}

// A reset or another master would have changed one of the port's addresses.
bool KeepsOurAddresses(const Subnet& written, const Port& before, const Port& now) {
  return before.configured_by_us && now.info.Get(mad::kPortInfo.lid) == before.lid &&
         now.info.Get(mad::kPortInfo.master_sm_lid) == written.sm_lid();
}

// A reset would have taken LinearFDBTop back to 0.
bool KeepsOurTop(const Node& before, const Node& now) {
  return now.switch_info.Get(mad::kSwitchInfo.linear_fdb_top).value() + 1U ==
         before.forwarding_table.size();
}

// Any SM gives a switch its addresses and a top before it writes a group.
bool IsBlank(const Node& node) {
  return node.ports[0].never_had_sm &&
         node.switch_info.Get(mad::kSwitchInfo.linear_fdb_top) == Lid(0);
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
  now.multicast_extent = before.multicast_extent;
  for (size_t port = 0; port < std::min(before.ports.size(), now.ports.size()); ++port) {
    if (port == 0 || StayedActive(before.ports[port], now.ports[port])) {
      CopyTables(before.ports[port], now.ports[port]);
    }
  }
}

// Copies into `planned` what was written to the ports that show no sign of having lost it.
void Inherit(const Subnet& written, Subnet& planned) {
  const absl::flat_hash_set<Guid> recabled = RecabledPorts(written, planned);
  for (const PortRef ref : planned.EndPorts()) {
    Port& now = planned.port(ref);
    const std::optional<PortRef> old = written.FindPort(now.guid);
    if (!old || recabled.contains(now.guid)) continue;
    const Port& before = written.port(*old);
    if (!KeepsOurAddresses(written, before, now)) continue;
    if (Node& node = planned.node(ref.node); !node.is_switch()) {
      now.configured_by_us = true;
      if (StayedActive(before, now)) CopyTables(before, now);
    } else if (written.sm_lid() == planned.sm_lid() && KeepsOurTop(written.node(old->node), node)) {
      InheritSwitch(written.node(old->node), node);
    }
  }
}

bool HasOtherSms(const Subnet& subnet) {
  return std::ranges::any_of(subnet.EndPorts(), [&](PortRef ref) {
    return ref != subnet.sm_port() &&
           (subnet.port(ref).info.Get(mad::kPortInfo.capability_mask) & mad::kIsSm) != 0;
  });
}

}  // namespace

mad::LinearForwardingTable BlockOf(const Node& node, uint32_t number) {
  mad::LinearForwardingTable block;
  block.bytes.fill(mad::kNoRoute);
  std::ranges::copy(node.BlockEntries(number), block.bytes.begin());
  return block;
}

void WriteLedger::NoteStraySet(mad::AttributeId attribute) {
  last_stray_set_ = now();
  if (attribute == mad::SwitchInfo::kId) last_stray_switch_info_ = now();
}

void WriteLedger::NoteBlockSet(const Node& node, uint32_t number, bool was_repeated) {
  const std::pair key(node.guid(), number);
  if (was_repeated) {
    late_blocks_.try_emplace(key, LateBlock{BlockOf(node, number)}).first->second.given_up =
        now() + kLongestLateness;
  }
  if (const auto late = late_blocks_.find(key); late != late_blocks_.end()) {
    late->second.is_outdated |= late->second.content != BlockOf(node, number);
  }
}

void WriteLedger::NotePossibleReset(Node& node) {
  node.unconfirmed_blocks.resize(node.block_count());
  std::iota(node.unconfirmed_blocks.begin(), node.unconfirmed_blocks.end(), 0);
  node.multicast_table.clear();
  CopyTables(Port(), node.ports[0]);
}

void WriteLedger::BeginHeavySweep() {
  trapped_before_sweep_ = std::exchange(trapped_since_sweep_, {});
  if (std::exchange(next_sweep_, Trust::kWhatShowsNoChange) == Trust::kNothing) {
    this_sweep_ = Trust::kNothing;
  }
  if (last_stray_switch_info_ && now() - *last_stray_switch_info_ >= kLongestLateness) {
    last_stray_switch_info_.reset();
  }
}

void WriteLedger::Reconcile(const Subnet* written, Subnet& planned) {
  if (std::exchange(this_sweep_, Trust::kWhatShowsNoChange) == Trust::kNothing) written = nullptr;
  has_just_taken_over_ = written == nullptr && HasOtherSms(planned);
  if (written != nullptr) Inherit(*written, planned);
  for (const NodeIndex index : planned.Switches()) {
    Node& node = planned.node(index);
    const Node* held = nullptr;
    if (written != nullptr && node.ports[0].configured_by_us) {
      held = &written->node(written->FindPort(node.ports[0].guid)->node);
    }
    MarkBlocksToRewrite(held, node);
    if (IsBlank(node)) node.multicast_extent = 0;
    configured_switches_.insert(node.guid());
  }
  // This sweep writes those blocks for the last time, since their late Sets have arrived by now.
  std::erase_if(late_blocks_, [&](const auto& entry) { return entry.second.given_up <= now(); });
}

void WriteLedger::MarkBlocksToRewrite(const Node* held, Node& planned) const {
  for (uint32_t number = 0; number < planned.block_count(); ++number) {
    const auto late = late_blocks_.find({planned.guid(), number});
    if (held == nullptr || number >= held->block_count() ||
        BlockOf(*held, number) != BlockOf(planned, number) ||
        std::ranges::binary_search(held->unconfirmed_blocks, number) ||
        (late != late_blocks_.end() && late->second.is_outdated)) {
      planned.unconfirmed_blocks.push_back(number);
    }
  }
}

bool WriteLedger::may_have_stale_sets() const {
  return has_just_taken_over_ || last_stray_switch_info_ ||
         std::ranges::any_of(late_blocks_,
                             [](const auto& entry) { return entry.second.is_outdated; });
}

bool WriteLedger::AllowsIncrementalDiscovery() const {
  return this_sweep_ == Trust::kWhatShowsNoChange && !may_have_stale_sets() &&
         (!last_stray_set_ || now() - *last_stray_set_ >= kLongestLateness);
}

}  // namespace weft::sm
