// An ID's listening and connecting, and the events that the CM's messages become.
#include <algorithm>
#include <cerrno>
#include <iterator>
#include <utility>

#include "absl/strings/str_cat.h"
#include "mad/wire/cm_messages.h"
#include "mad/wire/ip_addressing.h"
#include "programs/kernel/ucma/channel.h"
#include "programs/kernel/ucma/cm_id.h"

namespace weft::programs {
namespace {

using mad::kReq;

constexpr uint32_t kLongestBacklog = 1024;
constexpr uint8_t kMostQpRetries = 7;
// Linux answers the first repeat of a request that its program is slow to accept with this MRA.
constexpr Duration kMraDelay = std::chrono::seconds(4);
constexpr uint8_t kMraServiceTimeout = 24;

template <typename Parameters>
void SetPrivateData(mad::ByteSpan data, Parameters& parameters) {
  std::ranges::copy(data, parameters.private_data);
  parameters.private_data_len = data.size();
}

mad::ByteSpan PrivateDataIn(const rdma_ucm_conn_param& parameters) {
  return {parameters.private_data, parameters.private_data_len};
}

// From a REQ or REP. What the peer may initiate is what we must have the resources for.
template <typename Fields>
rdma_ucm_conn_param PeerQpOf(const mad::Mad& message, const Fields& fields) {
  return {.qp_num = message.Get(fields.local_qpn).value(),
          .srq = message.Get(fields.srq),
          .responder_resources = message.Get(fields.initiator_depth),
          .initiator_depth = message.Get(fields.responder_resources),
          .flow_control = message.Get(fields.end_to_end_flow_control),
          .rnr_retry_count = message.Get(fields.rnr_retry_count)};
}

struct RequestAddresses {
  CmAddress ours;
  CmAddress theirs;
};

// Nothing if the request's IP header is of no known version.
std::optional<RequestAddresses> IpAddressesOf(const mad::Mad& request) {
  using mad::kIpHeader;
  mad::IpHeader header;
  std::copy_n(cm::PrivateDataOf(request).begin(), header.bytes.size(), header.bytes.begin());
  const uint8_t version = header.Get(kIpHeader.ip_version);
  if (version != 4 && version != 6) return std::nullopt;
  const auto parse = [version](const Gid& written) {
    return version == 6 ? CmAddress{AF_INET6, written}
                        : CmAddress::OfIpv4(AF_INET, static_cast<uint32_t>(written.guid.value()));
  };
  RequestAddresses addresses{parse(header.Get(kIpHeader.destination)),
                             parse(header.Get(kIpHeader.source))};
  addresses.theirs.port = header.Get(kIpHeader.source_port);
  return addresses;
}

}  // namespace

bool CmId::UsesCmOf(NodeId node) const {
  return listening_.contains(node) || (connection_ && port_->node == node);
}

void CmId::DropConnectionOn(NodeId node) {
  if (connection_ && port_->node == node) connection_.reset();
}

int CmId::Listen(uint32_t backlog) {
  if (state_ == State::kIdle) {
    if (const int error = Bind(CmAddress::Any(AF_INET))) return error;
  }
  if (state_ != State::kBound) return EINVAL;
  if (const int error = rdma_cm_.CheckPort(*this, source_.port, /*may_share=*/false)) return error;
  for (const Place& place : places_) {
    if ((port_ && port_->node != place.node) || listening_.contains(place.node)) continue;
    if (const int error = rdma_cm_.Listen(*this, place.node, listening_[place.node])) {
      listening_.clear();
      return error;
    }
  }
  shares_port_ = false;
  backlog_left_ = backlog > 0 ? std::min(backlog, kLongestBacklog) : kLongestBacklog;
  state_ = State::kListening;
  for (const auto& [node, claim] : listening_) {
    EnvOf(node).Log(mad::Severity::kInfo, "rdma_cm",
                    absl::StrCat("a program listens on port ", source_.port));
  }
  return 0;
}

bool CmId::TakeRequest(NodeId node, cm::IdEvent& event) {
  const mad::Mad& message = event.message;
  const bool is_req = cm::MessageOf(message) == cm::Message::kReq;
  if (is_req == is_datagram() || !has_room_in_backlog()) return false;
  const CmAddress our_gid{AF_IB, is_req ? message.Get(kReq.primary_remote_port_gid) : source_.host};
  const CmAddress their_gid{AF_IB, is_req ? message.Get(kReq.primary_local_port_gid) : Gid()};
  const std::optional<RequestAddresses> addresses =
      source_.family == AF_IB ? RequestAddresses{our_gid, their_gid} : IpAddressesOf(message);
  if (!addresses || (keeps_to_family() && addresses->ours.family != source_.family) ||
      (!source_.is_any() && source_.host != addresses->ours.host)) {
    return false;
  }
  std::optional<fabric::PortRef> port = FindLocalPort(is_req ? our_gid : addresses->ours);
  if (!port || port->node != node) port = {node, DefaultPort(rdma_cm_.site().fabric(), {node})};

  CmId& child = rdma_cm_.NewId(places_, port_space_, qp_type_);
  child.source_ = addresses->ours;
  child.source_.port = source_.port;
  child.destination_ = addresses->theirs;
  child.source_.service_prefix = child.destination_.service_prefix = source_.service_prefix;
  child.destination_gid_ = their_gid.host;
  rdma_ucm_event_resp response{.id = child.handle_};
  child.AdoptRequest(*port, event, response);
  --backlog_left_;
  Raise(CmEventType::kConnectRequest, 0, response);
  return true;
}

void CmId::AdoptRequest(fabric::PortRef port, cm::IdEvent& event, rdma_ucm_event_resp& response) {
  port_ = port;
  state_ = State::kConnecting;
  connection_ = std::move(event.request);
  connection_->set_observer(*this);
  const mad::ByteSpan data =
      cm::PrivateDataOf(event.message).subspan(source_.family == AF_IB ? 0 : mad::IpHeader::kSize);
  if (is_datagram()) return SetPrivateData(data, response.param.ud);

  path_ = mad::PathRecord(event.path)
              .Set(mad::kPathRecord.service_id, event.message.Get(kReq.service_id))
              .Set(mad::kPathRecord.reversible, true)
              .Set(mad::kPathRecord.mtu, event.message.Get(kReq.path_packet_payload_mtu));
  rdma_ucm_conn_param& peer = response.param.conn = PeerQpOf(event.message, kReq);
  peer.retry_count = event.message.Get(kReq.retry_count);
  SetPrivateData(data, peer);
  // The program sets its QP up before it accepts, and may lower these as it does.
  qp_.responder_resources = peer.responder_resources;
  qp_.initiator_depth = peer.initiator_depth;
  timer_ = EnvOf(port.node).After("", kMraDelay, [this] {
    if (connection_->state() != cm::State::kReqRcvd) return;
    connection_->SendMra(kMraServiceTimeout, {}).IgnoreError();
  });
}

void CmId::TakeQp(const rdma_ucm_conn_param& parameters) {
  qp_.qpn = Qpn(parameters.qp_num & mad::kMulticastQpn.value());
  qp_.responder_resources = parameters.responder_resources;
  qp_.initiator_depth = parameters.initiator_depth;
  qp_.retry_count = std::min(parameters.retry_count, kMostQpRetries);
  qp_.rnr_retry_count = std::min(parameters.rnr_retry_count, kMostQpRetries);
  qp_.srq = parameters.srq != 0;
  qp_.flow_control = parameters.flow_control != 0;
}

int CmId::Connect(const rdma_ucm_conn_param& parameters) {
  if (state_ != State::kRouteResolved || parameters.valid == 0) return EINVAL;
  if (qp_type_ != IBV_QPT_RC && !is_datagram()) return EOPNOTSUPP;
  cm::Host* cm = rdma_cm_.site().cm(port_->node);
  if (cm == nullptr) return ENODEV;

  std::vector<uint8_t> data;
  if (source_.family != AF_IB) {
    const mad::IpHeader header = mad::MakeIpHeader(source_.host, source_.port, destination_.host);
    data.assign(header.bytes.begin(), header.bytes.end());
  }
  std::ranges::copy(PrivateDataIn(parameters), std::back_inserter(data));
  TakeQp(parameters);
  const ServiceId service = ServiceAt(destination_.port);
  connection_ = cm->manager().CreateId(*this);
  const absl::Status sent =
      is_datagram() ? connection_->SendSidrReq(service, *path_, data)
                    : connection_->SendReq(
                          {.service = service, .path = *path_, .qp = qp_, .private_data = data});
  if (!sent.ok()) {
    std::exchange(connection_, nullptr)->Destroy();
    return ErrnoOf(sent);
  }
  state_ = State::kConnecting;
  return 0;
}

int CmId::Accept(const rdma_ucm_conn_param& parameters) {
  if (state_ != State::kConnecting) return EINVAL;
  absl::Status sent;
  if (is_datagram()) {
    sent = connection_->SendSidrRep({.qpn = Qpn(parameters.qp_num & mad::kMulticastQpn.value()),
                                     .q_key = q_key(),
                                     .private_data = PrivateDataIn(parameters)});
  } else if (parameters.valid == 0) {
    sent = connection_->SendRtu({});
  } else {
    TakeQp(parameters);
    sent = connection_->SendRep(qp_, PrivateDataIn(parameters));
  }
  if (!sent.ok()) Reject(cm::RejectReason::kConsumer, {});
  return ErrnoOf(sent);
}

int CmId::Reject(cm::RejectReason reason, mad::ByteSpan private_data) {
  if (!connection_) return EINVAL;
  return ErrnoOf(is_datagram() ? connection_->SendSidrRep({.status = cm::SidrStatus::kRejected,
                                                           .private_data = private_data})
                               : connection_->SendRej(reason, private_data));
}

// It begins a disconnection or answers one, and succeeds even if it can do neither.
int CmId::Disconnect() {
  if (!connection_) return EINVAL;
  if (!connection_->SendDreq({}).ok()) connection_->SendDrep({}).IgnoreError();
  return 0;
}

int CmId::Notify(uint32_t qp_event) {
  const bool establishes = qp_event == IBV_EVENT_COMM_EST;
  if (!connection_ || (!establishes && qp_event != IBV_EVENT_PATH_MIG)) return EINVAL;
  const absl::Status status =
      connection_->Notify(establishes ? cm::QpEvent::kCommEstablished : cm::QpEvent::kPathMigrated);
  return absl::IsAlreadyExists(status) ? EISCONN : ErrnoOf(status);
}

int CmId::QpChangeFor(ibv_qp_state target, mad::QpChange& change) const {
  if (!port_) return EINVAL;
  if (connection_ && !is_datagram()) {
    const absl::StatusOr<mad::QpChange> negotiated = connection_->QpChangeFor(target, qp_);
    if (!negotiated.ok()) return EINVAL;
    change = *negotiated;
    return 0;
  }
  const std::optional<uint16_t> index =
      rdma_cm_.site().host(port_->node)->transport(port_->port).port().FindPKey(p_key());
  if (!index) return ENOENT;
  change.mask = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
                (is_datagram() ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
  change.attributes.qp_state = target;
  change.attributes.pkey_index = *index;
  change.attributes.port_num = port_->port;
  if (is_datagram()) change.attributes.qkey = q_key().value();
  return 0;
}

void CmId::Raise(absl::string_view name, CmEventType type, int status,
                 const rdma_ucm_event_resp& response) {
  EnvOf(port_->node)
      .Emit(mad::Raised{mad::Subject::kCmId, connection_->local_comm_id().value(), name, status});
  Raise(type, status, response);
}

void CmId::OnDeviceRemoval() {
  if (std::exchange(state_, State::kRemoved) != State::kRemoved) Raise(CmEventType::kDeviceRemoval);
}

void CmId::OnEvent(cm::Id& /*id*/, cm::IdEvent& event) {
  using Kind = cm::IdEvent::Kind;
  if (event.kind == Kind::kDeviceRemoval) return OnDeviceRemoval();
  if (state_ != (event.kind == Kind::kTimewaitExit ? State::kDisconnected : State::kConnecting)) {
    return;
  }
  if (event.kind == Kind::kReceived) return OnMessage(event.message);
  if (event.kind == Kind::kEstablishedByData)
    return Raise("ESTABLISHED", CmEventType::kEstablished);
  if (event.kind == Kind::kTimewaitExit) return Raise("TIMEWAIT_EXIT", CmEventType::kTimewaitExit);
  if (cm::MessageOf(event.message) == cm::Message::kDreq) return End(-ETIMEDOUT);
  Raise("UNREACHABLE", CmEventType::kUnreachable, -ETIMEDOUT);
}

// rdma_cm has no event for an MRA, and takes no part in alternate paths.
void CmId::OnMessage(const mad::Mad& message) {
  rdma_ucm_event_resp response{};
  switch (cm::MessageOf(message).value_or(cm::Message::kMra)) {
    case cm::Message::kRep:
      response.param.conn = PeerQpOf(message, mad::kRep);
      SetPrivateData(cm::PrivateDataOf(message), response.param.conn);
      return Raise("CONNECT_RESPONSE", CmEventType::kConnectResponse, 0, response);
    case cm::Message::kRtu:
      return Raise("ESTABLISHED", CmEventType::kEstablished);
    case cm::Message::kRej:
      SetPrivateData(cm::PrivateDataOf(message), response.param.conn);
      return Raise("REJECTED", CmEventType::kRejected, message.Get(mad::kRej.reason), response);
    case cm::Message::kDreq:
    case cm::Message::kDrep:
      return End(0);
    case cm::Message::kSidrRep:
      return OnDatagramService(message);
    default:
      return;
  }
}

void CmId::End(int status) {
  state_ = State::kDisconnected;
  Raise("DISCONNECTED", CmEventType::kDisconnected, status);
}

void CmId::OnDatagramService(const mad::Mad& sidr_rep) {
  rdma_ucm_event_resp response{.param = {.ud = {}}};
  rdma_ucm_ud_param& service = response.param.ud;
  SetPrivateData(cm::PrivateDataOf(sidr_rep), service);
  if (const uint8_t status = sidr_rep.Get(mad::kSidrRep.status); status != 0) {
    return Raise("UNREACHABLE", CmEventType::kUnreachable, status, response);
  }
  if (sidr_rep.Get(mad::kSidrRep.q_key) != q_key()) {
    return Raise(CmEventType::kAddressError, -EINVAL, response);
  }
  service.qp_num = sidr_rep.Get(mad::kSidrRep.qpn).value();
  service.qkey = q_key().value();
  service.ah_attr = AddressHandleForPath();
  Raise("ESTABLISHED", CmEventType::kEstablished, 0, response);
}

}  // namespace weft::programs
