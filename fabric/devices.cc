#include "fabric/devices.h"

#include <algorithm>
#include <utility>

#include "fabric/power_on_state.h"
#include "mad/support/check.h"

namespace weft::fabric {
namespace {

absl::string_view PortStateName(mad::PortState state) {
  switch (state) {
    case mad::PortState::kInit:
      return "INIT";
    case mad::PortState::kArmed:
      return "ARMED";
    case mad::PortState::kActive:
      return "ACTIVE";
    default:
      return "DOWN";
  }
}

absl::string_view NodeStateName(const Node& node) {
  if (!node.powered) return "OFF";
  return node.muted ? "MUTED" : "ON";
}

bool IsDisabled(const Port& port) {
  return port.info.Get(mad::kPortInfo.port_physical_state) == mad::PhysicalState::kDisabled;
}

uint32_t PicosecondsPerByte(mad::LinkRate rate) {
  constexpr uint64_t kPicosecondBitsPerByte = 8'000'000'000'000;
  return static_cast<uint32_t>(kPicosecondBitsPerByte / rate.data_bits_per_second());
}

}  // namespace

Devices::Devices(Topology& topology, Recorder& recorder, TrapWatcher on_trap)
    : topology_(topology),
      recorder_(recorder),
      on_trap_(std::move(on_trap)),
      nodes_(topology.nodes().size()),
      tables_(topology.nodes().size()) {
  size_t ports = 0;
  for (const NodeSpec& spec : topology.nodes()) ports += spec.ports.size();
  ports_.reserve(ports);
  for (uint32_t id = 0; id < nodes_.size(); ++id) Build(NodeId(id));
}

void Devices::Build(NodeId id) {
  const NodeSpec& spec = topology_.node(id);
  Node& built = node(id);
  built.first_port = static_cast<uint32_t>(ports_.size());
  built.port_count = spec.port_count();
  built.is_switch = spec.is_switch();
  built.switch_info =
      PowerOnSwitchInfo(built.capabilities).Set(mad::kSwitchInfo.port_state_change, true);
  tables_.SetTop(id, Lid());
  for (const PortSpec& given : spec.ports) {
    Port& own = ports_.emplace_back();
    own.peer = given.peer;
    own.rates = {given.rate, given.rate};
  }
  for (size_t number = built.is_switch ? 0 : 1; number < spec.ports.size(); ++number) {
    const PortRef ref{id, static_cast<PortNumber>(number)};
    const PortSpec& given = spec.ports[number];
    Port& own = port(ref);
    own.info = PowerOnInfo(ref);
    own.guid = given.guid;
    if (given.peer) {
      own.picoseconds_per_byte = PicosecondsPerByte(given.rate);
      own.info.Set(mad::kPortInfo.port_state, mad::PortState::kInit)
          .Set(mad::kPortInfo.port_physical_state, mad::PhysicalState::kLinkUp);
    }
    if (EndPort(ref) == ref && IsUnicast(given.lid)) {
      own.info.Set(mad::kPortInfo.lid, given.lid).Set(mad::kPortInfo.lmc, given.lmc);
      RememberHolder(ref);
    }
  }
}

mad::PortInfo Devices::PowerOnInfo(PortRef ref) const {
  const Node& owner = node(ref.node);
  return PowerOnPortInfo(owner.is_switch, owner.capabilities,
                         {&ports_[owner.first_port], owner.port_count + size_t{1}}, ref.port);
}

void Devices::TakeCable(PortRef ref, LinkRates rates) {
  for (const PortRef end : {ref, *topology_.port(ref).peer}) {
    Port& own = port(end);
    own.peer = topology_.port(end).peer;
    own.rates = rates;
    rates.supported.WriteTo(own.info);
    const PortRef end_port = EndPort(end);
    UpdateCapabilityMasks(end_port);
    if (end_port.port != 0) continue;
    const mad::PortInfo fresh = PowerOnInfo(end_port);
    mad::LinkRate::Of(fresh, fresh.Get(mad::kPortInfo.capability_mask))
        ->WriteTo(port(end_port).info);
  }
  SetActiveRate(ref, rates.cable);
}

void Devices::SetActiveRate(PortRef ref, mad::LinkRate rate) {
  const PortRef peer = *port(ref).peer;
  topology_.Disconnect(ref);
  topology_.Connect(ref, peer, rate);
  for (const PortRef end : {ref, peer}) {
    rate.WriteActiveTo(port(end).info);
    port(end).picoseconds_per_byte = PicosecondsPerByte(rate);
  }
}

std::optional<mad::LinkRate> Devices::NegotiatedRate(PortRef ref) const {
  const Port& own = port(ref);
  return own.rates.cable.Negotiate(own.info, port(*own.peer).info);
}

void Devices::CountCorrupt(PortRef ref, uint64_t packets) {
  Port& own = port(ref);
  if (own.info.Get(mad::kPortInfo.link_speed_ext_active) != 0) {
    own.counters.Add(Counter::kLaneErrors, packets);
  }
  if (own.counters.CountCorrupt(packets, own.info.Get(mad::kPortInfo.local_phy_errors))) {
    on_trap_(ref, UMAD_SM_LINK_INTEGRITY_THRESHOLD_TRAP);
  }
}

std::optional<NodeId> Devices::LastHolder(Lid lid) const {
  if (!IsUnicast(lid) || lid.value() >= last_holders_.size()) return std::nullopt;
  const NodeId holder = last_holders_[lid.value()];
  return holder == mad::kNoNode ? std::nullopt : std::optional(holder);
}

void Devices::RememberHolder(PortRef ref) {
  const size_t count = size_t{1} << port(ref).lmc();
  const size_t base = port(ref).lid().value() & ~(count - 1);
  if (last_holders_.size() < base + count) last_holders_.resize(base + count, mad::kNoNode);
  std::fill_n(&last_holders_[base], count, ref.node);
}

void Devices::Revise(const std::optional<RouteChange>& change) {
  ++revision_;
  if (route_watcher_ != nullptr && change) route_watcher_(*change);
}

void Devices::NoteChange(PortRef ref, mad::PortChange change) {
  if (flow_watcher_ != nullptr) flow_watcher_->OnPortChanged(ref);
  if (change == mad::PortChange::kState && port(ref).state() >= mad::PortState::kArmed) {
    Revise(RouteChange{RouteChange::Kind::kPortRaised, ref});
  } else if (change == mad::PortChange::kState || change == mad::PortChange::kLid) {
    NoteChange();
  } else {
    Revise(std::nullopt);
  }
  port(ref).changed_by = recorder_.cause();
  Software* software = node(ref.node).software;
  if (software != nullptr && EndPort(ref) == ref) software->OnPortChange(ref.port, change);
}

void Devices::SetLinearTop(NodeId id, Lid top) {
  const Lid old = tables_.top(id);
  if (top == old) return;
  tables_.SetTop(id, top);
  if (flow_watcher_ != nullptr && top < old) {
    flow_watcher_->OnRoutesChanged(id, Lid(top.value() + 1), old);
  }
  NoteChange();
}

void Devices::SetLinearBlock(NodeId id, uint32_t number, const mad::LinearForwardingTable& block) {
  const size_t first = number * block.bytes.size();
  // It grows by whole blocks, so a block is all there or not at all.
  std::vector<PortNumber>& table = tables_[id];
  if (table.size() <= first) table.resize(first + block.bytes.size(), kNoRoute);
  if (std::equal(block.bytes.begin(), block.bytes.end(), &table[first])) return;
  for (size_t i = 0; flow_watcher_ != nullptr && i < block.bytes.size(); ++i) {
    const Lid lid(first + i);
    if (table[first + i] != block.bytes[i]) flow_watcher_->OnRoutesChanged(id, lid, lid);
  }
  std::ranges::copy(block.bytes, &table[first]);
  Revise(RouteChange{RouteChange::Kind::kBlock, {id, 0}, number});
  if (!recorder_.wants_mads()) return;
  std::vector<mad::EventId>& causes = node(id).blocks_changed_by;
  if (causes.size() <= number) causes.resize(number + 1);
  causes[number] = recorder_.cause();
}

mad::EventId Devices::RouteChangedBy(NodeId id, Lid lid) const {
  const std::vector<mad::EventId>& causes = node(id).blocks_changed_by;
  const size_t block = lid.value() / mad::LinearForwardingTable::kSize;
  return block < causes.size() ? causes[block] : node(id).changed_by;
}

void Devices::SetLid(PortRef ref, Lid lid, uint8_t lmc) {
  Port& own = port(ref);
  if (own.lid() == lid && own.lmc() == lmc) return;
  own.info.Set(mad::kPortInfo.lid, lid).Set(mad::kPortInfo.lmc, lmc);
  if (IsUnicast(lid)) RememberHolder(ref);
  NoteChange(ref, mad::PortChange::kLid);
}

void Devices::SetState(PortRef ref, mad::PortState state, absl::string_view trigger) {
  Port& own = port(ref);
  recorder_.Emit(ref.node,
                 mad::StateChanged{mad::Subject::kPort, ref.port, PortStateName(own.state()),
                                   PortStateName(state), trigger});
  own.info.Set(mad::kPortInfo.port_state, state);
  NoteChange(ref, mad::PortChange::kState);
}

bool Devices::CanTrain(PortRef ref) const {
  return node(ref.node).powered && !port(ref).unplugged && !IsDisabled(port(ref));
}

void Devices::UpdateLink(PortRef ref, absl::string_view trigger) {
  const Port& own = port(ref);
  if (!own.peer) return;
  const bool up = CanTrain(ref) && CanTrain(*own.peer);
  if (up == own.link_up()) return;
  if (up) {
    const std::optional<mad::LinkRate> rate = NegotiatedRate(ref);
    if (!rate) return;
    SetActiveRate(ref, *rate);
  }
  SetLink(ref, up, trigger);
}

void Devices::SetLink(PortRef ref, bool up, absl::string_view trigger) {
  // Ports that have only just been cabled to each other may count differently.
  const uint32_t epoch =
      std::max(port(ref).link_epoch, port(port(ref).peer.value_or(ref)).link_epoch) + 1;
  for (const PortRef end : {ref, port(ref).peer.value_or(ref)}) {
    Port& own = port(end);
    own.link_epoch = epoch;
    own.transmitter_free = {};
    if (!up) own.counters.Add(Counter::kLinkDowned);
    if (!IsDisabled(own)) {
      own.info.Set(mad::kPortInfo.port_physical_state,
                   up ? mad::PhysicalState::kLinkUp : mad::PhysicalState::kPolling);
    }
    SetState(end, up ? mad::PortState::kInit : mad::PortState::kDown, trigger);
    Node& owner = node(end.node);
    if (owner.is_switch && owner.powered) {
      owner.switch_info.Set(mad::kSwitchInfo.port_state_change, true);
      on_trap_({end.node, 0}, UMAD_SM_LINK_STATE_CHANGED_TRAP);
    }
    if (own.peer == end) break;  // A loopback plug has only one end.
  }
}

void Devices::UpdateLinks(NodeId id, absl::string_view trigger) {
  for (unsigned number = 1; number <= node(id).port_count; ++number) {
    UpdateLink({id, static_cast<PortNumber>(number)}, trigger);
  }
}

void Devices::Retrain(PortRef ref, bool disabled, absl::string_view trigger) {
  Port& own = port(ref);
  if (own.link_up()) SetLink(ref, false, trigger);
  own.info.Set(mad::kPortInfo.port_physical_state,
               disabled ? mad::PhysicalState::kDisabled : mad::PhysicalState::kPolling);
  UpdateLink(ref, trigger);
}

// A link that no SM has armed yet has nothing to lose, and so stays up.
void Devices::RetrainIfArmed(PortRef ref) {
  const Port& own = port(ref);
  if (own.link_up() && std::max(own.state(), port(*own.peer).state()) > mad::PortState::kInit) {
    Retrain(ref, /*disabled=*/false, "new capabilities");
  }
}

void Devices::UpdateCapabilityMasks(PortRef end) {
  using mad::kPortInfo;
  const mad::PortInfo fresh = PowerOnInfo(end);
  Port& own = port(end);
  own.info
      .Set(kPortInfo.capability_mask,
           fresh.Get(kPortInfo.capability_mask) | (own.is_sm() ? mad::kIsSm : 0))
      .Set(kPortInfo.capability_mask2, fresh.Get(kPortInfo.capability_mask2));
}

void Devices::SetCapabilities(PortRef ref, const PortCapabilities& capabilities) {
  using mad::kPortInfo;
  Port& own = port(ref);
  if (std::exchange(own.capabilities, capabilities) == capabilities) return;
  const mad::PortInfo fresh = PowerOnInfo(ref);
  for (const auto& field :
       {kPortInfo.mtu_cap, kPortInfo.neighbor_mtu, kPortInfo.vl_cap, kPortInfo.operational_vls,
        kPortInfo.vl_arbitration_high_cap, kPortInfo.vl_arbitration_low_cap}) {
    own.info.Set(field, fresh.Get(field));
  }
  if (own.written_tables) {
    own.written_tables->sl_to_vl.clear();
    own.written_tables->vl_arbitration = {};
  }
  if (EndPort(ref) == ref) UpdateCapabilityMasks(ref);
  NoteChange(ref, mad::PortChange::kGids);
  RetrainIfArmed(ref);
}

void Devices::SetCapabilities(NodeId id, const NodeCapabilities& capabilities) {
  Node& changed = node(id);
  if (std::exchange(changed.capabilities, capabilities) == capabilities) return;
  if (changed.is_switch) {
    changed.switch_info =
        PowerOnSwitchInfo(capabilities).Set(mad::kSwitchInfo.port_state_change, changed.powered);
    changed.multicast_blocks.clear();
    tables_[id].clear();
    tables_.SetTop(id, Lid());
    NoteChange();
    const mad::PortInfo fresh = PowerOnInfo({id, 0});
    port({id, 0})
        .info.Set(mad::kPortInfo.port_state, fresh.Get(mad::kPortInfo.port_state))
        .Set(mad::kPortInfo.neighbor_mtu, fresh.Get(mad::kPortInfo.neighbor_mtu));
  }
  for (unsigned number = changed.is_switch ? 0 : 1; number <= changed.port_count; ++number) {
    const PortRef ref{id, static_cast<PortNumber>(number)};
    if (port(ref).written_tables || PKeyCapacity(ref) == 0) {
      auto& keys = port(ref).mutable_tables().p_keys;
      std::fill(keys.begin() + PKeyCapacity(ref), keys.end(), PKey());
    }
    NoteChange(ref, mad::PortChange::kPKeys);
    RetrainIfArmed(ref);
  }
}

void Devices::SetRate(PortRef ref, mad::LinkRate rate) {
  const LinkRates old = port(ref).rates;
  if (old.supported == rate && old.cable == rate) return;
  RetrainIfArmed(ref);
  TakeCable(ref, {rate, rate});
  UpdateLink(ref, "new capabilities");
  NoteChange();
}

void Devices::SetCableRate(PortRef ref, mad::LinkRate rate) {
  Port& own = port(ref);
  mad::PortInfo all_enabled;
  own.rates.supported.WriteTo(all_enabled);
  if (rate.Negotiate(all_enabled, all_enabled) != rate) {
    // An SM may have read the old ports even if it has not armed them, so it needs a sign.
    if (own.link_up()) SetLink(ref, false, "new rate");
    const mad::LinkRate new_ports{rate.lanes, std::max(rate.speed, own.rates.supported.speed)};
    TakeCable(ref, {.supported = new_ports, .cable = rate});
    UpdateLink(ref, "new capabilities");
    return NoteChange();
  }
  own.rates.cable = port(*own.peer).rates.cable = rate;
  if (own.link_up() && NegotiatedRate(ref) != topology_.port(ref).rate) {
    Retrain(ref, /*disabled=*/false, "new rate");
  }
}

void Devices::SetUnplugged(PortRef ref, bool unplugged) {
  Port& own = port(ref);
  WEFT_CHECK(own.peer.has_value(), "a port whose link is pulled or plugged has a cable");
  own.unplugged = unplugged;
  port(*own.peer).unplugged = unplugged;
  UpdateLink(ref, unplugged ? "link down" : "link up");
}

void Devices::PowerOff(NodeId id) {
  Node& off = node(id);
  if (!off.powered) return;
  off.changed_by = recorder_.Emit(
      id, mad::StateChanged{mad::Subject::kNode, 0, NodeStateName(off), "OFF", "power off"});
  for (unsigned number = 1; number <= off.port_count; ++number) {
    UpdateCounters({id, static_cast<PortNumber>(number)});
  }
  off.powered = false;
  UpdateLinks(id, "power off");

  off.muted = false;
  off.sma_queued = 0;
  off.sma_free = {};
  off.switch_info = PowerOnSwitchInfo(off.capabilities);
  off.blocks_changed_by.clear();
  off.multicast_blocks.clear();
  tables_[id].clear();
  tables_.SetTop(id, Lid());
  for (unsigned number = off.is_switch ? 0 : 1; number <= off.port_count; ++number) {
    Port& own = port({id, static_cast<PortNumber>(number)});
    own.info = PowerOnInfo({id, static_cast<PortNumber>(number)});
    own.m_key_lease_end = Time::max();
    own.counters = {};
    own.written_tables.reset();
  }
  NoteChange();
}

void Devices::PowerOn(NodeId id) {
  Node& on = node(id);
  if (on.powered) return;
  on.powered = true;
  ++on.boot_count;
  on.changed_by = recorder_.Emit(
      id, mad::StateChanged{mad::Subject::kNode, 0, "OFF", NodeStateName(on), "power on"});
  UpdateLinks(id, "power on");
  NoteChange();
}

void Devices::SetMuted(NodeId id, bool muted) {
  Node& changed = node(id);
  if (changed.muted == muted) return;
  const absl::string_view before = NodeStateName(changed);
  changed.muted = muted;
  changed.changed_by =
      recorder_.Emit(id, mad::StateChanged{mad::Subject::kNode, 0, before, NodeStateName(changed),
                                           muted ? "mute" : "heal"});
  NoteChange();
}

}  // namespace weft::fabric
