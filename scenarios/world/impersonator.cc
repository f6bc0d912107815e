#include "scenarios/world/impersonator.h"

#include <algorithm>
#include <deque>
#include <map>

#include "mad/wire/cm_messages.h"
#include "mad/wire/common_attributes.h"
#include "mad/wire/sa_records.h"

namespace weft::scenarios {
namespace {

constexpr uint8_t kDefaultMraTimeout = 24;
constexpr uint8_t kMostQpRetries = 7;
constexpr uint32_t kAckWindow = 64;

// The MTU, rate and lifetime that the SA gives for a path whose ends are its narrowest part.
struct PathAttributes {
  PathAttributes(const fabric::Fabric& fabric, const Impersonator::Order& order) {
    const mad::PortInfo& from = fabric.port(order.from).info;
    const mad::PortInfo& to = fabric.port(order.to).info;
    mtu = std::min(from.Get(mad::kPortInfo.neighbor_mtu), to.Get(mad::kPortInfo.neighbor_mtu));
    rate = std::min(fabric.topology().port(order.from).rate.sa_rate(),
                    fabric.topology().port(order.to).rate.sa_rate(),
                    [](uint8_t a, uint8_t b) { return mad::SaRateMbps(a) < mad::SaRateMbps(b); });
    ack_timeout =
        cm::AckTimeout(from.Get(mad::kPortInfo.subnet_timeout), mad::AdapterLimits().ack_delay);
  }

  uint8_t mtu;
  uint8_t rate;
  uint8_t ack_timeout;
};

void FillReq(const fabric::Fabric& fabric, const Impersonator::Order& order,
             const cm::Options& options, mad::Mad& req) {
  const fabric::Port& from = fabric.port(order.from);
  const fabric::Port& to = fabric.port(order.to);
  const PathAttributes path(fabric, order);
  req.Set(mad::kReq.local_ca_guid, fabric.topology().node(order.from.node).guid)
      .Set(mad::kReq.remote_cm_response_timeout, options.response_timeout)
      .Set(mad::kReq.local_cm_response_timeout, options.response_timeout)
      .Set(mad::kReq.max_cm_retries, options.retries)
      .Set(mad::kReq.retry_count, kMostQpRetries)
      .Set(mad::kReq.rnr_retry_count, kMostQpRetries)
      .Set(mad::kReq.partition_key, kDefaultPKey)
      .Set(mad::kReq.path_packet_payload_mtu, path.mtu)
      .Set(mad::kReq.primary_local_port_lid, from.lid())
      .Set(mad::kReq.primary_remote_port_lid, to.lid())
      .Set(mad::kReq.primary_local_port_gid, from.gid())
      .Set(mad::kReq.primary_remote_port_gid, to.gid())
      .Set(mad::kReq.primary_packet_rate, path.rate)
      .Set(mad::kReq.primary_subnet_local, true)
      .Set(mad::kReq.primary_local_ack_timeout, path.ack_timeout);
}

void FillLap(const fabric::Fabric& fabric, const Impersonator::Order& order,
             const cm::Options& options, mad::Mad& lap) {
  const PathAttributes path(fabric, order);
  lap.Set(mad::kLap.remote_cm_response_timeout, options.response_timeout)
      .Set(mad::kLap.alternate_local_port_lid, fabric.port(order.from).lid())
      .Set(mad::kLap.alternate_remote_port_lid, fabric.port(order.to).lid())
      .Set(mad::kLap.alternate_local_port_gid, fabric.port(order.from).gid())
      .Set(mad::kLap.alternate_remote_port_gid, fabric.port(order.to).gid())
      .Set(mad::kLap.alternate_packet_rate, path.rate)
      .Set(mad::kLap.alternate_subnet_local, true)
      .Set(mad::kLap.alternate_local_ack_timeout, path.ack_timeout);
}

// A REJ for a timeout finds its connection by the sender's GUID, which it carries as its ARI.
void FillRej(const Impersonator::Order& order, Guid ca_guid, mad::Mad& rej) {
  mad::Mad named;
  for (const mad::FieldValue& value : order.fields) value.WriteTo(named);
  if (cm::RejectReason{named.Get(mad::kRej.reason)} != cm::RejectReason::kTimeout) return;
  rej.Set(mad::kRej.reject_info_length, sizeof(Guid));
  mad::WriteBits(rej.bytes.data(), mad::kRej.ari.bit_offset, 64, ca_guid.value());
}

void FillSaDefaults(const fabric::Port& from, const fabric::Port& to,
                    const Impersonator::Order& order, mad::Mad& mad) {
  if (mad.attribute_id() == mad::PathRecord::kId) {
    mad.set_payload(mad::PathRecord()
                        .Set(mad::kPathRecord.sgid, from.gid())
                        .Set(mad::kPathRecord.dgid, to.gid())
                        .Set(mad::kPathRecord.slid, from.lid())
                        .Set(mad::kPathRecord.dlid, to.lid())
                        .Set(mad::kPathRecord.p_key, kDefaultPKey));
  } else if (mad.attribute_id() == mad::McMemberRecord::kId) {
    mad.set_payload(mad::McMemberRecord()
                        .Set(mad::kMcMemberRecord.port_gid, from.gid())
                        .Set(mad::kMcMemberRecord.p_key, kDefaultPKey));
  }
  uint64_t components = 0;
  for (const mad::FieldValue& value : order.fields) components |= value.field.component;
  mad.Set(mad::kSa.component_mask, components);
}

void FillSmpDefaults(const fabric::Port& from, mad::Mad& smp) {
  if (smp.attribute_id() == mad::Notice::kId) {
    smp.set_payload(mad::Notice().Set(mad::kNotice.issuer_lid, from.lid()));
  } else if (smp.attribute_id() == mad::SmInfo::kId) {
    smp.set_payload(mad::SmInfo().Set(mad::kSmInfo.guid, from.guid));
  }
}

// The output ports of a shortest way over cables that are up.
absl::StatusOr<std::vector<PortNumber>> DirectedPath(const fabric::Fabric& fabric,
                                                     fabric::PortRef from, NodeId to) {
  std::map<NodeId, std::vector<PortNumber>> paths = {{from.node, {}}};
  for (std::deque<NodeId> open = {from.node}; !open.empty(); open.pop_front()) {
    const NodeId node = open.front();
    if (node == to) return paths[node];
    const fabric::NodeSpec& spec = fabric.topology().node(node);
    for (int number = 1; number <= spec.port_count() && paths[node].size() < mad::kMaxHops;
         ++number) {
      const fabric::PortRef exit{node, static_cast<PortNumber>(number)};
      const fabric::Port& port = fabric.port(exit);
      if (!port.link_up() || (!spec.is_switch() && exit != from)) continue;
      const auto [entry, is_new] = paths.emplace(port.peer->node, paths[node]);
      if (!is_new) continue;
      entry->second.push_back(exit.port);
      open.push_back(entry->first);
    }
  }
  return absl::UnavailableError("no directed route leads there");
}

}  // namespace

Impersonator::Impersonator(World& world, const ConnectionManagers& cms)
    : world_(world), cms_(cms), random_(world.fabric().seed(), "send") {}

absl::Status Impersonator::Send(const Order& order) {
  fabric::Fabric& fabric = world_.fabric();
  const fabric::Port& from = fabric.port(order.from);
  const fabric::Port& to = fabric.port(order.to);
  mad::Mad mad = order.blank;
  mad::Address address{.lid = to.lid()};

  if (mad.is_smp()) {
    address = mad::SmiAddress(to.lid());
    if (!mad.is_response() && (!IsUnicast(from.lid()) || !IsUnicast(to.lid()))) {
      const auto path = DirectedPath(fabric, order.from, order.to.node);
      if (!path.ok()) return path.status();
      mad = mad::MakeDirectedSmp(mad.method(), mad.attribute_id(), 0, *path);
    }
    FillSmpDefaults(from, mad);
  } else if (mad.mgmt_class() == mad::MgmtClass::kSubnAdm) {
    FillSaDefaults(from, to, order, mad);
  } else {
    FillCmDefaults(order, mad);
  }
  mad.Set(mad::kHeader.tid, Tid(random_.Next()));
  for (const mad::FieldValue& value : order.fields) value.WriteTo(mad);
  if (mad.mgmt_class() == mad::MgmtClass::kSubnDirected) address = mad::kDirectedAddress;

  if (order.acknowledge && mad::UsesRmpp(mad.mgmt_class()) && !mad.is_response()) {
    if (!std::exchange(listening_, true)) fabric.AddSink(*this);
    acknowledged_.emplace(order.from.node, mad.tid());
  }
  if (RealPeer* peer = cms_.real_peer()) return peer->Transmit(mad);
  return fabric.Transmit(order.from, mad, address);
}

void Impersonator::FillCmDefaults(const Order& order, mad::Mad& mad) {
  const std::optional<cm::Message> message = cm::MessageOf(mad);
  if (!message) return;
  const fabric::Fabric& fabric = world_.fabric();
  const Guid ca_guid = fabric.topology().node(order.from.node).guid;
  const cm::Options& options = cms_.options(order.from.node);
  // Every message starts with the sender's ID. SIDR calls it the request ID.
  mad.Set(mad::kReq.local_comm_id, CommId(random_.Between(1, UINT32_MAX)));
  switch (*message) {
    case cm::Message::kReq:
      FillReq(fabric, order, options, mad.Set(mad::kReq.local_qpn, Qpn(next_qpn_++)));
      break;
    case cm::Message::kRep:
      mad.Set(mad::kRep.local_qpn, Qpn(next_qpn_++))
          .Set(mad::kRep.local_ca_guid, ca_guid)
          .Set(mad::kRep.target_ack_delay, mad::AdapterLimits().ack_delay)
          .Set(mad::kRep.rnr_retry_count, kMostQpRetries);
      break;
    case cm::Message::kMra:
      mad.Set(mad::kMra.service_timeout, kDefaultMraTimeout);
      break;
    case cm::Message::kRej:
      FillRej(order, ca_guid, mad);
      break;
    case cm::Message::kLap:
      FillLap(fabric, order, options, mad);
      break;
    case cm::Message::kSidrReq:
      mad.Set(mad::kSidrReq.partition_key, kDefaultPKey);
      break;
    case cm::Message::kSidrRep:
      mad.Set(mad::kSidrRep.qpn, Qpn(next_qpn_++));
      break;
    default:
      break;
  }
}

void Impersonator::OnEvent(const mad::Event& event) {
  const auto* received = std::get_if<mad::MadReceived>(&event.body);
  if (received == nullptr || !received->mad.is_rmpp() || !received->mad.is_response() ||
      received->mad.Get(mad::kRmpp.type) != mad::RmppType::kData ||
      !acknowledged_.contains({event.node, received->mad.tid()})) {
    return;
  }
  const mad::Mad& segment = received->mad;
  const auto request =
      static_cast<mad::Method>(static_cast<uint8_t>(segment.method()) & ~UMAD_METHOD_RESP_MASK);
  const uint32_t number = segment.Get(mad::kRmpp.segment_number);
  mad::Mad ack = mad::MakeMad(segment.mgmt_class(), request, segment.attribute_id(),
                              segment.attribute_modifier());
  ack.Set(mad::kHeader.tid, segment.tid())
      .Set(mad::kRmpp.version, UMAD_RMPP_VERSION)
      .Set(mad::kRmpp.type, mad::RmppType::kAck)
      .Set(mad::kRmpp.active, true)
      .Set(mad::kRmpp.segment_number, number)
      .Set(mad::kRmpp.new_window_last, number + kAckWindow);
  const fabric::PortRef port{event.node, received->port};
  world_.queue().After({}, [this, ack, port, to = received->from] {
    world_.fabric().Transmit(port, ack, to).IgnoreError();  // The node may be off by then.
  });
}

}  // namespace weft::scenarios
