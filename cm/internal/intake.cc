// Finds the connection that a received message is for, or makes it, and answers for connections
// that do not exist.
#include <memory>
#include <optional>
#include <utility>

#include "cm/internal/connection.h"
#include "cm/internal/manager.h"
#include "cm/internal/messages.h"
#include "mad/wire/cm_messages.h"

namespace weft::cm {
namespace {

using Identifier = mad::StaleConnection::Identifier;

constexpr uint8_t kReliableConnected = 0;

// Whether our comm ID is enough to match `received`: an answer to a REQ may come from an ID that we
// do not know yet, or from none.
bool AnswersReq(const Received& received, const Connection& connection) {
  const auto req = static_cast<uint8_t>(Answered::kReq);
  switch (received.message) {
    case Message::kRep:
      return connection.remote_comm_id() == CommId(0);
    case Message::kMra:
      return received.mad.Get(mad::kMra.message_mraed) == req;
    case Message::kRej:
      return received.mad.Get(mad::kRej.message_rejected) == req;
    default:
      return false;
  }
}

bool IsTimeoutRej(const Received& received) {
  return received.message == Message::kRej &&
         RejectReason{received.mad.Get(mad::kRej.reason)} == RejectReason::kTimeout;
}

void CountDuplicate(const Received& received) {
  ++received.back.port->counters().of(received.message).duplicates;
}

}  // namespace

void Manager::OnMad(Port& port, const mad::Mad& mad, const mad::Address& from) {
  const std::optional<Message> message = MessageOf(mad);
  if (message) ++port.counters().of(*message).received;
  const bool can_answer = port.status().is_ethernet ? from.grh.has_value() : IsUnicast(from.lid);
  Route back{.port = &port, .address = from};
  back.address.q_key = kGsiQKey;  // A kernel does not report the Q_Key that it received.
  if (message && port.status().requires_grh && !from.grh) {
    back.address.grh = GrhToSender({mad, *message, back});
  }
  if (!message || !can_answer || !Dispatch({mad, *message, back})) ++port.counters().dropped;
  DeliverEvents();
}

// A port that requires a GRH cannot simply turn round a packet that had none.
std::optional<mad::Grh> Manager::GrhToSender(const Received& received) const {
  if (received.message == Message::kReq) {
    return mad::Grh{.gid = received.mad.Get(mad::kReq.primary_local_port_gid)};
  }
  const Connection* connection =
      received.message != Message::kSidrReq ? Addressee(received) : nullptr;
  return connection != nullptr ? connection->primary_grh() : std::nullopt;
}

bool Manager::Dispatch(const Received& received) {
  if (received.message == Message::kReq) return OnReq(received);
  if (received.message == Message::kSidrReq) return OnSidrReq(received);
  if (Connection* connection = Addressee(received)) {
    if (connection->IsRepeat(received.message)) CountDuplicate(received);
    return connection->Receive(received);
  }
  if (received.message != Message::kDreq) return false;
  // The peer has missed our DREP, or remembers a connection from before we started.
  CountDuplicate(received);
  const Envelope dreq = EnvelopeOf(received.mad);
  SendOrLose(MakeMessage(Message::kDrep, {dreq.tid, dreq.remote, dreq.local}), received.back);
  return true;
}

Connection* Manager::Addressee(const Received& received) const {
  if (received.message == Message::kSidrRep) {
    return ids_.Find(received.mad.Get(mad::kSidrRep.request_id));
  }
  const Envelope envelope = EnvelopeOf(received.mad);
  if (IsTimeoutRej(received)) {
    // Its sender gave up before it learnt our comm ID.
    const Guid ca_guid(mad::ReadBits(received.mad.Get(mad::kRej.ari).data(), 0, 64));
    const auto holder = remotes_.FindCommId(ca_guid, envelope.local);
    return holder ? ids_.Find(holder->local_id) : nullptr;
  }
  Connection* connection = ids_.Find(envelope.remote);
  if (connection == nullptr) return nullptr;
  const bool from_peer = connection->remote_comm_id() == envelope.local;
  return from_peer || AnswersReq(received, *connection) ? connection : nullptr;
}

bool Manager::OnReq(const Received& req) {
  const RemoteKeys keys{req.mad.Get(mad::kReq.local_ca_guid), req.mad.Get(mad::kReq.local_comm_id),
                        req.mad.Get(mad::kReq.local_qpn)};
  if (keys.comm_id == CommId(0)) return false;
  if (const auto holder = remotes_.FindCommId(keys.ca_guid, keys.comm_id)) {
    return OnRepeatedReq(req, keys, *holder);
  }
  if (RejectIfStale(req, keys)) return true;
  Connection* peer = WaitingPeer(req, keys);
  return peer != nullptr ? OnPeerReq(req, keys, *peer) : OnNewReq(req, keys);
}

Connection* Manager::WaitingPeer(const Received& req, const RemoteKeys& keys) const {
  Connection* peer = peers_.Find(
      {req.mad.Get(mad::kReq.service_id), req.mad.Get(mad::kReq.primary_local_port_gid)});
  const bool is_own_req =
      peer != nullptr && keys.ca_guid == ca_guid() && keys.comm_id == peer->local_comm_id();
  return is_own_req ? nullptr : peer;
}

// Both sides make this comparison, so exactly one of the two REQs is taken.
bool Manager::OnPeerReq(const Received& req, const RemoteKeys& keys, Connection& peer) {
  if (std::pair(ca_guid(), peer.local_qpn()) > std::pair(keys.ca_guid, keys.qpn)) {
    return peer.RepeatRefusedReq();
  }
  if (const std::optional<Routes> routes = AdmitPaths(req)) peer.YieldTo(req, keys, *routes);
  return true;
}

bool Manager::OnRepeatedReq(const Received& req, const RemoteKeys& keys,
                            RemoteTable::Holder holder) {
  CountDuplicate(req);
  const bool in_timewait = timewaits_.contains(holder.local_id);
  // With another QPN it is no retransmission: the peer's CM has used a comm ID again too soon.
  if (in_timewait || holder.remote_qpn != keys.qpn) {
    ReportStale(req, keys, Identifier::kCommId, holder.local_id);
  }
  if (!in_timewait) return ids_.Find(holder.local_id)->Receive(req);
  RefuseReq(req, RejectReason::kStale);
  return true;
}

// No ID exists until the request has passed every check, so a refusal has nothing to undo.
bool Manager::OnNewReq(const Received& req, const RemoteKeys& keys) {
  Connection* listener = listeners_.Find(req.mad.Get(mad::kReq.service_id));
  if (listener == nullptr) {
    RefuseReq(req, RejectReason::kInvalidServiceId);
    return true;
  }
  const std::optional<Routes> routes = AdmitPaths(req);
  if (!routes) return true;
  if (!listener->HasRoom()) return false;

  auto child = std::make_unique<Connection>(*this, listener->observer(), State::kReqRcvd, "REQ");
  child->AdoptReq(req, keys, *routes);
  QueueEvent(listener->local_comm_id(),
             {.message = req.mad,
              .request = std::move(child),
              .path = ReadPath(req, PathSlot::kReqPrimary, req.mad.Get(mad::kReq.partition_key))});
  return true;
}

// Refuses the REQ unless it returns routes.
std::optional<Routes> Manager::AdmitPaths(const Received& req) {
  const PKey p_key = req.mad.Get(mad::kReq.partition_key);
  const mad::PathRecord path = ReadPath(req, PathSlot::kReqPrimary, p_key);
  const absl::StatusOr<Route> primary = FindRoute(ports_, path);
  if (!primary.ok()) {
    const std::vector<Gid>& gids = req.back.port->status().gids;
    const auto ari = AriOf(gids.empty() ? Gid{} : gids.front());
    RefuseReq(req, RejectReason::kInvalidGid, gids.empty() ? mad::ByteSpan() : ari);
    return std::nullopt;
  }
  Routes routes{.primary = *primary};
  if (req.mad.Get(mad::kReq.alternate_local_port_lid) != Lid(0)) {
    const auto alternate = FindRoute(ports_, ReadPath(req, PathSlot::kReqAlternate, p_key));
    if (!alternate.ok()) {
      RefuseReq(req, RejectReason::kInvalidAlternateGid, AriOf(path.Get(mad::kPathRecord.sgid)));
      return std::nullopt;
    }
    routes.alternate = *alternate;
  }
  if (!IsValidMtu(req.mad.Get(mad::kReq.path_packet_payload_mtu))) {
    RefuseReq(req, RejectReason::kInvalidMtu);
    return std::nullopt;
  }
  if (req.mad.Get(mad::kReq.transport_service_type) != kReliableConnected) {
    RefuseReq(req, RejectReason::kInvalidTransportType);
    return std::nullopt;
  }
  return routes;
}

// The REJ goes to the packet's source, because the REQ's own path may be what is wrong.
void Manager::RefuseReq(const Received& req, RejectReason reason, mad::ByteSpan ari) {
  const Envelope envelope{req.mad.tid(), CommId(0), req.mad.Get(mad::kReq.local_comm_id)};
  SendOrLose(MakeRej(envelope, Answered::kReq, reason, ari), req.back);
}

bool Manager::OnSidrReq(const Received& req) {
  const ServiceId service = req.mad.Get(mad::kSidrReq.service_id);
  const SidrKey key{req.back.address.lid, req.mad.Get(mad::kSidrReq.request_id)};
  if (sidr_requests_.contains(key)) {
    CountDuplicate(req);
    return false;
  }
  Connection* listener = listeners_.Find(service);
  if (listener == nullptr) {
    SendOrLose(MakeSidrRep(req.mad.tid(), key.second, service, SidrStatus::kUnsupported), req.back);
    return true;
  }
  if (!listener->HasRoom()) return false;

  sidr_requests_.insert(key);
  auto child =
      std::make_unique<Connection>(*this, listener->observer(), State::kSidrReqRcvd, "SIDR_REQ");
  child->AdoptSidrReq(req);
  QueueEvent(listener->local_comm_id(), {.message = req.mad, .request = std::move(child)});
  return true;
}

bool Manager::RejectIfStale(const Received& received, const RemoteKeys& keys) {
  const std::optional<CommId> holder = remotes_.FindQpn(keys.ca_guid, keys.qpn);
  if (!holder) return false;
  ReportStale(received, keys, Identifier::kQpn, *holder);
  if (received.message == Message::kReq) {
    RefuseReq(received, RejectReason::kStale);
  } else {
    const Envelope rep = EnvelopeOf(received.mad);
    SendOrLose(MakeRej({rep.tid, rep.remote, rep.local}, Answered::kRep, RejectReason::kStale),
               received.back);
  }
  if (Connection* old = ids_.Find(*holder)) old->DisconnectAsStale(received.message);
  return true;
}

void Manager::ReportStale(const Received& received, const RemoteKeys& keys, Identifier identifier,
                          CommId holder) {
  const bool in_timewait = timewaits_.contains(holder);
  const Connection* old = ids_.Find(holder);
  env_.Emit(mad::StaleConnection{
      .identifier = identifier,
      .message = Name(received.message),
      .remote_ca_guid = keys.ca_guid,
      .remote_comm_id = keys.comm_id,
      .remote_qpn = keys.qpn,
      .old_id = holder,
      .old_state = Name(in_timewait ? State::kTimewait : old->state()),
      .timewait_left = in_timewait ? TimewaitEnd(holder) - env_.Now() : old->timewait_period()});
}

}  // namespace weft::cm
