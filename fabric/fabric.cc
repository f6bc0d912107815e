#include "fabric/fabric.h"

#include <algorithm>

#include "fabric/data/data_plane.h"
#include "fabric/devices.h"
#include "fabric/fault_list.h"
#include "fabric/intake.h"
#include "fabric/network.h"
#include "fabric/packet.h"
#include "fabric/sma/sma.h"
#include "fabric/sma/traps.h"
#include "mad/support/check.h"

namespace weft::fabric {

struct Fabric::Parts {
  explicit Parts(Fabric& fabric)
      : devices(fabric.topology_, fabric.recorder_,
                [this](PortRef port, uint16_t trap) { traps.Raise(port, Trap{trap}); }),
        faults(fabric.seed_),
        pool(fabric.recorder_),
        network(fabric.parameters_, fabric.recorder_, devices, faults, pool,
                [this](Packet& packet) { intake.Receive(packet); }),
        traps(fabric.parameters_, fabric.queue(), devices, network),
        sma(fabric.parameters_, fabric.queue(), devices, pool, network, traps),
        intake(fabric.recorder_, devices, pool, network, sma),
        data_plane(fabric, devices, faults) {}

  Devices devices;
  FaultList faults;
  PacketPool pool;
  Network network;
  Traps traps;
  Sma sma;
  Intake intake;
  DataPlane data_plane;
};

Fabric::Fabric(sim::EventQueue& queue, Topology topology, uint64_t seed,
               const Parameters& parameters)
    : topology_(std::move(topology)),
      seed_(seed),
      parameters_(parameters),
      recorder_(queue),
      parts_(std::make_unique<Parts>(*this)) {}

Fabric::~Fabric() = default;

void Fabric::LinkDown(PortRef port) { parts_->devices.SetUnplugged(port, true); }
void Fabric::LinkUp(PortRef port) { parts_->devices.SetUnplugged(port, false); }

void Fabric::Recable(PortRef a, PortRef b) {
  const PortSpec was_a = topology_.port(a);
  const PortSpec was_b = topology_.port(b);
  if (a == b || was_a.peer == b) return;
  ++recablings_;
  const bool a_was_pulled = port(a).unplugged;
  const bool b_was_pulled = port(b).unplugged;
  for (const PortRef end : {a, b}) {
    LinkDown(end);
    topology_.Disconnect(end);
  }
  // A loopback plug leads to whichever port it is in.
  topology_.Connect(a, was_b.peer == b ? a : *was_b.peer, was_b.rate);
  topology_.Connect(b, was_a.peer == a ? b : *was_a.peer, was_a.rate);
  const LinkRates rates_of_a = port(a).rates;
  parts_->devices.TakeCable(a, port(b).rates);
  parts_->devices.TakeCable(b, rates_of_a);
  if (!b_was_pulled) LinkUp(a);
  if (!a_was_pulled) LinkUp(b);
}

void Fabric::SetGuid(NodeId node, Guid guid) {
  WEFT_CHECK(!powered(node), "a node's GUID changes while it is off");
  topology_.SetGuid(node, guid);
  const std::vector<PortSpec>& ports = topology_.node(node).ports;
  for (size_t number = 0; number < ports.size(); ++number) {
    parts_->devices.port({node, static_cast<PortNumber>(number)}).guid = ports[number].guid;
  }
}

void Fabric::SetCapabilities(PortRef port, const PortCapabilities& capabilities) {
  parts_->devices.SetCapabilities(port, capabilities);
}

void Fabric::SetCapabilities(NodeId node, const NodeCapabilities& capabilities) {
  parts_->devices.SetCapabilities(node, capabilities);
}

void Fabric::SetRate(PortRef port, mad::LinkRate rate) {
  WEFT_CHECK(topology_.port(port).peer.has_value(), "a port whose rate is set has a cable");
  parts_->devices.SetRate(port, rate);
}

void Fabric::SetCableRate(PortRef port, mad::LinkRate rate) {
  WEFT_CHECK(topology_.port(port).peer.has_value(), "a port whose rate is set has a cable");
  parts_->devices.SetCableRate(port, rate);
}

void Fabric::Babble(PortRef port, uint16_t trap, Duration interval) {
  if (powered(port.node)) parts_->traps.Babble(port, static_cast<Trap>(trap), interval);
}

void Fabric::PowerOff(NodeId node) {
  parts_->devices.PowerOff(node);
  parts_->traps.Forget(node);
  std::erase_if(sm_claims_, [&](const auto& claim) { return claim.first.node == node; });
}

void Fabric::PowerOn(NodeId node) { parts_->devices.PowerOn(node); }
void Fabric::Mute(NodeId node) { parts_->devices.SetMuted(node, true); }

FaultId Fabric::AddFault(Fault fault) {
  return parts_->faults.Add(std::move(fault), recorder_.cause());
}
uint64_t Fabric::times_fired(FaultId fault) const { return parts_->faults.times_fired(fault); }
void Fabric::WatchRefusals(RefusalWatcher watcher) {
  parts_->faults.WatchRefusals(std::move(watcher));
}

void Fabric::WatchCableLosses(LossWatcher watcher) {
  parts_->faults.WatchCableLosses(std::move(watcher));
}

void Fabric::WatchData(DataWatcher watcher) { parts_->faults.WatchData(std::move(watcher)); }

void Fabric::Heal() {
  parts_->faults.RemoveAll();
  parts_->traps.StopBabbling();
  for (uint32_t id = 0; id < topology_.nodes().size(); ++id) {
    parts_->devices.SetMuted(NodeId(id), false);
  }
}

void Fabric::QuietTraps() { parts_->traps.Quiet(); }

absl::Status Fabric::Transmit(PortRef from, const mad::Mad& mad, const mad::Address& to) {
  if (port(from).capabilities.requires_grh && to.qpn != kSmiQpn && !to.grh) {
    return absl::InvalidArgumentError("this port requires a GRH");
  }
  return parts_->network.Transmit(from, mad, to);
}

void Fabric::Mirror(PortRef port, Lid lid, const Gid& gid, uint8_t mtu, uint8_t packet_life_time) {
  Port& own = parts_->devices.port(port);
  own.guid = gid.guid;
  own.info.Set(mad::kPortInfo.lid, lid)
      .Set(mad::kPortInfo.gid_prefix, gid.prefix)
      .Set(mad::kPortInfo.neighbor_mtu, mtu)
      .Set(mad::kPortInfo.subnet_timeout, packet_life_time);
}

Fate Fabric::RecordAndFault(NodeId sender, const mad::MadSent& sent, mad::Mad& on_wire) {
  const mad::EventId id = recorder_.Emit(sender, sent);
  const Fate fate = parts_->faults.Apply(sender, sent, on_wire);
  fate.Record(recorder_, sender, id);
  return fate;
}

Handle Fabric::Attach(NodeId node, Software& software) {
  Software*& attached = parts_->devices.node(node).software;
  WEFT_CHECK(attached == nullptr, "a node runs one operating system at a time");
  attached = &software;
  return Handle([&attached] { attached = nullptr; });
}

void Fabric::SetIsSm(PortRef port, bool is_sm) {
  Port& own = parts_->devices.port(port);
  if (own.is_sm() == is_sm || !powered(port.node)) return;
  const auto& mask = mad::kPortInfo.capability_mask;
  own.info.Set(mask, own.info.Get(mask) ^ mad::kIsSm);
  if (is_sm) {
    sm_claims_[port] = ++last_sm_claim_;
  } else {
    sm_claims_.erase(port);
  }
  parts_->devices.NoteChange();
  parts_->traps.Raise(port, Trap::kCapabilitiesChanged);
}

DataPlane& Fabric::data_plane() { return parts_->data_plane; }

const Port& Fabric::port(PortRef ref) const { return parts_->devices.port(ref); }

mad::PortStatus Fabric::StatusOf(PortRef ref) const {
  const Port& own = port(ref);
  mad::PortStatus status{.node_guid = topology_.node(ref.node).guid,
                         .port_guid = own.guid,
                         .number = ref.port,
                         .state = own.state(),
                         .lid = own.lid(),
                         .lmc = own.lmc(),
                         .sm_lid = own.sm_lid(),
                         .sm_sl = own.info.Get(mad::kPortInfo.master_sm_sl),
                         .subnet_timeout = own.info.Get(mad::kPortInfo.subnet_timeout),
                         .gids = std::vector<Gid>(kGuidsPerPort),
                         .p_keys = {own.p_keys().begin(), own.p_keys().end()}};
  status.requires_grh = own.capabilities.requires_grh;
  for (size_t index = 0; index < kGuidsPerPort; ++index) status.gids[index] = own.gid(index);
  return status;
}

const NodeCapabilities& Fabric::capabilities(NodeId node) const {
  return parts_->devices.node(node).capabilities;
}
bool Fabric::powered(NodeId node) const { return parts_->devices.node(node).powered; }
bool Fabric::muted(NodeId node) const { return parts_->devices.node(node).muted; }
uint32_t Fabric::boot_count(NodeId node) const { return parts_->devices.node(node).boot_count; }
bool Fabric::awaits_repress(PortRef end) const { return parts_->traps.IsWaiting(end); }
const ForwardingTables& Fabric::forwarding_tables() const { return parts_->devices.tables(); }
const mad::SwitchInfo& Fabric::switch_info(NodeId node) const {
  return parts_->devices.node(node).switch_info;
}
uint64_t Fabric::revision() const { return parts_->devices.revision(); }

Handle Fabric::WatchRouteChanges(RouteChangeWatcher watcher) {
  parts_->devices.set_route_watcher(std::move(watcher));
  return Handle([this] { parts_->devices.set_route_watcher(nullptr); });
}

size_t Fabric::mads_in_flight() const { return parts_->pool.in_use(); }
uint64_t Fabric::mads_sent() const { return parts_->network.mads_sent(); }

std::vector<PortNumber> Fabric::MulticastPorts(NodeId node, Lid mlid) const {
  const Node& owner = parts_->devices.node(node);
  const Lid top = owner.switch_info.Get(mad::kSwitchInfo.multicast_fdb_top);
  if (top != Lid(0) && mlid > top) return {};
  const uint32_t index = mlid.value() - kFirstMulticastLid.value();
  std::vector<PortNumber> ports;
  for (uint32_t number = 0; number <= owner.port_count; ++number) {
    const auto block = owner.multicast_blocks.find((number / 16) << 28 | index / 32);
    if (block == owner.multicast_blocks.end()) continue;
    const uint64_t mask = mad::ReadBits(block->second.bytes.data(), index % 32 * 16, 16);
    if ((mask >> (number % 16) & 1) != 0) ports.push_back(static_cast<PortNumber>(number));
  }
  return ports;
}

std::vector<Lid> Fabric::MulticastLids(NodeId node) const {
  std::vector<Lid> mlids;
  for (const auto& [modifier, block] : parts_->devices.node(node).multicast_blocks) {
    for (size_t entry = 0; entry < 32; ++entry) {
      if (mad::ReadBits(block.bytes.data(), entry * 16, 16) == 0) continue;
      mlids.emplace_back(kFirstMulticastLid.value() + (modifier & 0xffff) * size_t{32} + entry);
    }
  }
  std::ranges::sort(mlids);
  mlids.erase(std::unique(mlids.begin(), mlids.end()), mlids.end());
  return mlids;
}

Topology Fabric::Snapshot() const {
  Topology snapshot = topology_;
  for (uint32_t id = 0; id < topology_.nodes().size(); ++id) {
    for (size_t number = 0; number < topology_.node(NodeId(id)).ports.size(); ++number) {
      const PortRef ref{NodeId(id), static_cast<PortNumber>(number)};
      const Port& own = port(ref);
      snapshot.SetLid(ref, own.lid(), own.lmc());
      if (!own.link_up()) snapshot.Disconnect(ref);
    }
  }
  return snapshot;
}

}  // namespace weft::fabric
