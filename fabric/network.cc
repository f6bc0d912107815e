#include "fabric/network.h"

#include <algorithm>
#include <utility>

#include "fabric/destination.h"
#include "mad/support/check.h"

namespace weft::fabric {
namespace {

// LRH, BTH, DETH, the MAD and ICRC.
constexpr uint64_t kMadPacketBytes = 8 + 12 + 8 + mad::Mad::kSize + 4;
constexpr uint64_t kVcrcBytes = 2;
constexpr uint64_t kGrhBytes = 40;

// A sender that names a Q_Key with this bit set gets its QP's own.
constexpr uint32_t kControlledQKey = 0x8000'0000;

uint64_t CountedBytes(const Packet& packet) {
  return kMadPacketBytes + (packet.grh ? kGrhBytes : 0);
}

// An SMP travels on VL15 whatever its SL, and so counts for none.
void CountBySl(const Packet& packet, Counter first, Port& port) {
  if (packet.is_management()) return;
  port.counters.Add(NthCounter(first, packet.sl), CountedBytes(packet) / 4);
}

Duration SerialisationTime(const Packet& packet, const Port& port) {
  const uint64_t bytes = CountedBytes(packet) + kVcrcBytes;
  return Duration((bytes * port.picoseconds_per_byte + 999) / 1000);
}

RoutingHeader HeaderOf(const Packet& packet) {
  return {packet.destination_lid, packet.p_key, packet.is_management()};
}

}  // namespace

Network::Network(const Parameters& parameters, Recorder& recorder, Devices& devices,
                 FaultList& faults, PacketPool& pool, Delivery deliver)
    : parameters_(parameters),
      recorder_(recorder),
      devices_(devices),
      faults_(faults),
      pool_(pool),
      deliver_(std::move(deliver)) {}

absl::Status Network::Transmit(PortRef from, const mad::Mad& mad, const mad::Address& to) {
  WEFT_CHECK(devices_.HasPort(from.node, from.port) && devices_.EndPort(from) == from,
             "a MAD is sent from an end port");
  const Node& node = devices_.node(from.node);
  if (!node.powered) return absl::FailedPreconditionError("the node is powered off");

  Packet& packet = Pack(from, mad, to);
  if (packet.is_directed() && StartsDirected(mad)) {
    const Vantage sender{node.is_switch, /*is_sender=*/true, from.port};
    if (NextStep(mad, mad.Get(mad::kSmp.hop_pointer), sender).action ==
        DirectedStep::Action::kDiscard) {
      pool_.Free(packet);
      return absl::InvalidArgumentError("the directed route cannot start at this port");
    }
    packet.source_lid = kPermissiveLid;
  }
  const bool may_be_faulted = faults_.MayActOn(mad);
  if (!may_be_faulted && !faults_.has_cable_faults() && !recorder_.Wants(mad)) {
    ++mads_sent_;
    packet.sent = recorder_.Skip();
    packet.is_recorded = false;
    Launch(packet);
    return absl::OkStatus();
  }
  sending_.node = from.node;
  auto& sent = std::get<mad::MadSent>(sending_.body);
  sent.mad = packet.mad;
  sent.to = to;
  sent.port = from.port;
  sent.source_lid = packet.source_lid;
  sent.p_key = packet.p_key;
  sent.destination = DestinationOf(devices_, packet);
  if (may_be_faulted && faults_.Refuses(from.node, sent)) {
    pool_.Free(packet);
    return absl::ResourceExhaustedError("a fault refuses this MAD");
  }
  ++mads_sent_;
  packet.sent = recorder_.Publish(sending_);
  if (faults_.has_cable_faults()) packet.sending = std::make_shared<const mad::Event>(sending_);
  may_be_faulted ? Submit(packet, faults_.Apply(from.node, sent, packet.mad)) : Launch(packet);
  return absl::OkStatus();
}

Packet& Network::Pack(PortRef from, const mad::Mad& mad, const mad::Address& to) {
  const Port& port = devices_.port(from);
  Packet& packet = pool_.New();
  packet.at = from;
  packet.switches_passed = 0;
  packet.sl = to.sl;
  packet.source_lid = port.LidWith(to.path_bits);
  packet.destination_lid = to.lid;
  packet.destination_qp = to.qpn;
  packet.q_key = (to.q_key.value() & kControlledQKey) != 0 ? kGsiQKey : to.q_key;
  packet.p_key = kDefaultPKey;
  if (!packet.is_management()) {
    packet.p_key = to.p_key_index < kPKeysPerPort ? port.p_keys()[to.p_key_index] : PKey();
  }
  packet.sent = {};
  packet.is_recorded = true;
  packet.sending.reset();
  packet.mad = mad;
  packet.grh = to.grh;
  if (to.grh) packet.source_gid = port.gid(to.grh->gid_index);
  return packet;
}

void Network::Submit(Packet& packet, const Fate& fate) {
  fate.Record(recorder_, packet.at.node, packet.sent);
  if (fate.dropped) return pool_.Free(packet);

  const auto release = [&](Packet& one) {
    if (!fate.delayed) return Launch(one);
    pool_.Schedule<&Network::Launch>(*this, one, now() + fate.delay);
  };
  for (uint32_t i = 0; i < fate.duplicates; ++i) release(pool_.New() = packet);
  release(packet);
}

[[gnu::flatten]] void Network::Launch(Packet& packet) {
  const Node& node = devices_.node(packet.at.node);
  if (!node.powered) return pool_.Lose(packet, "powered off", node.changed_by);
  if (!packet.is_directed() || !StartsDirected(packet.mad)) return RouteFromEndPort(packet);
  Follow(packet, TakeStep(packet.mad, {node.is_switch, /*is_sender=*/true, packet.at.port}));
}

void Network::Follow(Packet& packet, const DirectedStep& step) {
  packet.source_lid = kPermissiveLid;
  packet.destination_lid = kPermissiveLid;
  switch (step.action) {
    case DirectedStep::Action::kDiscard:
      return pool_.Lose(packet, "bad directed route");
    case DirectedStep::Action::kDeliver:
      return LoopBack(packet);
    case DirectedStep::Action::kLeave:
      return Leave(packet, step.port);
    case DirectedStep::Action::kRouteByLid:
      packet.at = devices_.EndPort(packet.at);
      packet.source_lid = devices_.port(packet.at).lid();
      packet.destination_lid = step.lid;
      return RouteFromEndPort(packet);
  }
}

void Network::RouteFromEndPort(Packet& packet) {
  const Port& port = devices_.port(packet.at);
  const bool is_switch = devices_.node(packet.at.node).is_switch;
  const bool to_itself = port.Holds(packet.destination_lid);
  if (!to_itself) return is_switch ? Forward(packet) : Leave(packet, packet.at.port);
  if (!packet.is_management() && port.state() != mad::PortState::kActive) {
    return pool_.Lose(packet, "port not active", port.changed_by);
  }
  LoopBack(packet);
}

void Network::LoopBack(Packet& packet) {
  packet.epoch = devices_.node(packet.at.node).boot_count;
  pool_.Schedule<&Network::ComeBack>(*this, packet, now() + parameters_.loopback_latency);
}

void Network::ComeBack(Packet& packet) {
  const Node& node = devices_.node(packet.at.node);
  if (!node.UpSince(packet.epoch)) return pool_.Lose(packet, "powered off", node.changed_by);
  Terminate(packet);
}

void Network::Forward(Packet& packet) {
  Take(packet, NextHop(devices_, packet.at, HeaderOf(packet), packet.switches_passed++));
}

void Network::Leave(Packet& packet, PortNumber number) {
  const PortRef at = packet.at;
  Take(packet, devices_.HasPort(at.node, number)
                   ? HopThrough(devices_.port({at.node, number}), number, HeaderOf(packet))
                   : Hop::Lose(at.port, "no such port", devices_.port(at).changed_by,
                               Counter::kDlidMappingErrors));
}

void Network::Take(Packet& packet, const Hop& hop) {
  Port& port = devices_.port({packet.at.node, hop.port});
  switch (hop.action) {
    case Hop::Action::kLeave:
      return PutOnCable(packet, port);
    case Hop::Action::kDeliver:
      return Terminate(packet);
    case Hop::Action::kLose:
      if (hop.counter) port.counters.CountLoss(*hop.counter);
      return pool_.Lose(packet, hop.reason, hop.condition);
  }
}

void Network::PutOnCable(Packet& packet, Port& port) {
  port.counters.CountSent(1, CountedBytes(packet));
  CountBySl(packet, Counter::kXmitWordsOfSl, port);
  port.transmitter_free = std::max(port.transmitter_free, now()) + SerialisationTime(packet, port);
  packet.at = *port.peer;
  packet.cable_end = &devices_.port(packet.at);
  packet.cable_end->Prefetch();
  packet.epoch = port.link_epoch;
  Time arrival = port.transmitter_free + parameters_.cable_latency;
  if (devices_.node(packet.at.node).is_switch) arrival += parameters_.switch_latency;
  pool_.Schedule<&Network::Arrive>(*this, packet, arrival);
}

[[gnu::cold, gnu::noinline]] bool Network::DiscardIfCorrupt(Packet& packet) {
  const PortRef at = packet.at;
  const std::optional<mad::EventId> set_by = faults_.CorruptsMad(
      *packet.cable_end->peer, packet.sending->node, std::get<mad::MadSent>(packet.sending->body));
  if (!set_by) return false;
  pool_.Lose(packet, "corrupted on the cable", *set_by);
  devices_.CountCorrupt(at, 1);
  return true;
}

// Most steps of a run are this one, so all that it calls is inlined.
[[gnu::flatten]] void Network::Arrive(Packet& packet) {
  Port& port = *packet.cable_end;
  if (port.link_epoch != packet.epoch) return pool_.Lose(packet, "link down", port.changed_by);
  if (packet.sending != nullptr && DiscardIfCorrupt(packet)) return;
  port.counters.CountReceived(1, CountedBytes(packet));
  CountBySl(packet, Counter::kRcvWordsOfSl, port);
  if (packet.is_management() && packet.destination_lid == kPermissiveLid) return Terminate(packet);
  Forward(packet);
}

// The packet's destination LID has brought it here, but a directed route may lead on.
void Network::Terminate(Packet& packet) {
  if (!packet.is_directed()) return deliver_(packet);
  const Node& node = devices_.node(packet.at.node);
  const DirectedStep step =
      TakeStep(packet.mad, {node.is_switch, /*is_sender=*/false, packet.at.port});
  if (step.action == DirectedStep::Action::kDeliver) return deliver_(packet);
  if (node.muted) return pool_.Lose(packet, "SMA muted", node.changed_by);
  Follow(packet, step);
}

}  // namespace weft::fabric
