// An Id's calls. Each checks, then sends, and only then changes state, so a failure leaves none.
#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "cm/internal/connection.h"
#include "mad/support/status_macros.h"
#include "mad/wire/cm_messages.h"

namespace weft::cm {
namespace {

// What an active side allows for a request to go, be served and come back.
Duration ActiveWait(const mad::PathRecord& path, const Options& options) {
  return 2 * IbTimeout(path.Get(mad::kPathRecord.packet_life_time)) +
         IbTimeout(options.response_timeout);
}

}  // namespace

absl::Status Connection::Listen(ListenParams params) {
  if (state_ != State::kIdle || manager_.removed()) return WrongState("listen");
  if (!manager_.listeners().Insert({params.service, params.service_mask}, *this)) {
    return absl::AlreadyExistsError(
        absl::StrFormat("service %#x has a listener", params.service.value()));
  }
  listening_ = std::make_unique<ListenParams>(std::move(params));
  remote_id_ = CommId(0);
  Enter(State::kListen, "listen");
  return absl::OkStatus();
}

absl::Status Connection::SendReq(const ReqParams& params) {
  WEFT_RETURN_IF_ERROR(Require(Message::kReq, params.private_data, {State::kIdle}));
  WEFT_ASSIGN_OR_RETURN(const Routes routes,
                        manager_.FindRoutes(params.path, params.alternate_path));
  const PeerKey peer{params.service, params.path.Get(mad::kPathRecord.dgid)};
  if (params.peer_to_peer && manager_.peers().Find(peer) != nullptr) {
    return absl::AlreadyExistsError("another ID awaits that peer on that service");
  }
  const mad::Mad req = BuildReq(params);
  WEFT_RETURN_IF_ERROR(manager_.Send(req, routes.primary));
  BeginAttempt(params.path, routes);
  local_qpn_ = params.qp.qpn;
  remote_qp_ = {.retry_count = params.qp.retry_count};
  Enter(State::kReqSent, "connect");
  peer_to_peer_ = params.peer_to_peer;
  if (peer_to_peer_) {
    manager_.peers().Insert(peer, *this);
    awaited_peer_ = peer;
  }
  RepeatUntilAnswered(req);
  return absl::OkStatus();
}

absl::Status Connection::SendRep(const QpParams& qp, mad::ByteSpan private_data) {
  using mad::kRep;
  WEFT_RETURN_IF_ERROR(Require(Message::kRep, private_data, {State::kReqRcvd, State::kMraReqSent}));
  const mad::Mad rep = MakeMessage(Message::kRep, envelope(tid_))
                           .Set(kRep.local_qpn, qp.qpn)
                           .Set(kRep.starting_psn, qp.starting_psn)
                           .Set(kRep.responder_resources, qp.responder_resources)
                           .Set(kRep.initiator_depth, qp.initiator_depth)
                           .Set(kRep.target_ack_delay, manager_.ack_delay())
                           .Set(kRep.end_to_end_flow_control, qp.flow_control)
                           .Set(kRep.srq, qp.srq)
                           .Set(kRep.rnr_retry_count, qp.rnr_retry_count)
                           .Set(kRep.local_ca_guid, manager_.ca_guid())
                           .Set(kRep.private_data, private_data);
  WEFT_RETURN_IF_ERROR(manager_.Send(rep, routes_.primary));
  local_qpn_ = qp.qpn;
  Enter(State::kRepSent, "accept");
  RepeatUntilAnswered(rep);
  return absl::OkStatus();
}

absl::Status Connection::SendRtu(mad::ByteSpan private_data) {
  WEFT_RETURN_IF_ERROR(Require(Message::kRtu, private_data, {State::kRepRcvd, State::kMraRepSent}));
  WEFT_RETURN_IF_ERROR(manager_.Send(
      MakeMessage(Message::kRtu, envelope(tid_)).Set(mad::kRtu.private_data, private_data),
      routes_.primary));
  Enter(State::kEstablished, "confirm");
  answer_data_.assign(private_data.begin(), private_data.end());
  return absl::OkStatus();
}

absl::Status Connection::SendRej(RejectReason reason, mad::ByteSpan private_data) {
  WEFT_RETURN_IF_ERROR(
      Require(Message::kRej, private_data,
              {State::kReqSent, State::kReqRcvd, State::kMraReqSent, State::kMraReqRcvd,
               State::kRepSent, State::kRepRcvd, State::kMraRepSent, State::kMraRepRcvd}));
  WEFT_RETURN_IF_ERROR(
      manager_.Send(BuildRej(reason).Set(mad::kRej.private_data, private_data), routes_.primary));
  if (IsIn({State::kRepSent, State::kMraRepRcvd})) {
    EnterTimewait("reject");
  } else {
    EnterIdle("reject");
  }
  return absl::OkStatus();
}

absl::Status Connection::SendMra(uint8_t service_timeout, mad::ByteSpan private_data) {
  WEFT_RETURN_IF_ERROR(
      state_ == State::kEstablished
          ? RequireLap(Message::kMra, private_data, {LapState::kLapRcvd})
          : Require(Message::kMra, private_data, {State::kReqRcvd, State::kRepRcvd}));
  if (service_timeout > kMaxTimeout) {
    return absl::InvalidArgumentError(
        absl::StrFormat("a service timeout is at most %d", kMaxTimeout));
  }
  WEFT_RETURN_IF_ERROR(
      manager_.Send(BuildMra(tid_, service_timeout, private_data), routes_.primary));
  EnterMraSent(service_timeout, private_data, "mra");
  return absl::OkStatus();
}

absl::Status Connection::SendDreq(mad::ByteSpan private_data) {
  WEFT_RETURN_IF_ERROR(Require(Message::kDreq, private_data, {State::kEstablished}));
  const mad::Mad dreq = BuildDreq().Set(mad::kDreq.private_data, private_data);
  WEFT_RETURN_IF_ERROR(manager_.Send(dreq, routes_.primary));
  Enter(State::kDreqSent, "disconnect");
  RepeatUntilAnswered(dreq);
  return absl::OkStatus();
}

// The Transport's error does not fail this call: timewait answers the DREQ when it comes again.
absl::Status Connection::SendDrep(mad::ByteSpan private_data) {
  WEFT_RETURN_IF_ERROR(Require(Message::kDrep, private_data, {State::kDreqRcvd}));
  manager_.SendOrLose(
      MakeMessage(Message::kDrep, envelope(tid_)).Set(mad::kDrep.private_data, private_data),
      routes_.primary);
  EnterTimewait("disconnect");
  answer_data_.assign(private_data.begin(), private_data.end());
  return absl::OkStatus();
}

absl::Status Connection::SendLap(const mad::PathRecord& path, mad::ByteSpan private_data) {
  WEFT_RETURN_IF_ERROR(
      RequireLap(Message::kLap, private_data, {LapState::kUninit, LapState::kIdle}));
  WEFT_ASSIGN_OR_RETURN(Route route, FindRoute(manager_.ports(), path));
  mad::Mad lap = MakeMessage(Message::kLap, envelope(own_tid()))
                     .Set(mad::kLap.remote_qpn, remote_qp_.qpn)
                     .Set(mad::kLap.remote_cm_response_timeout, manager_.options().response_timeout)
                     .Set(mad::kLap.private_data, private_data);
  WritePath(path, manager_.ack_delay(), PathSlot::kLap, lap);
  WEFT_RETURN_IF_ERROR(manager_.Send(lap, routes_.primary));
  route.ack_timeout = lap.Get(mad::kLap.alternate_local_ack_timeout);
  proposed_route_ = route;
  EnterLap(LapState::kLapSent, "lap");
  RepeatUntilAnswered(lap);
  return absl::OkStatus();
}

absl::Status Connection::SendApr(AprStatus status, mad::ByteSpan private_data) {
  WEFT_RETURN_IF_ERROR(
      RequireLap(Message::kApr, private_data, {LapState::kLapRcvd, LapState::kMraLapSent}));
  WEFT_RETURN_IF_ERROR(manager_.Send(MakeMessage(Message::kApr, envelope(tid_))
                                         .Set(mad::kApr.ap_status, static_cast<uint8_t>(status))
                                         .Set(mad::kApr.private_data, private_data),
                                     routes_.primary));
  EndLap(status, "apr");
  return absl::OkStatus();
}

absl::Status Connection::SendSidrReq(ServiceId service, const mad::PathRecord& path,
                                     mad::ByteSpan private_data) {
  WEFT_RETURN_IF_ERROR(Require(Message::kSidrReq, private_data, {State::kIdle}));
  WEFT_ASSIGN_OR_RETURN(const Routes routes, manager_.FindRoutes(path, std::nullopt));
  const mad::Mad req = MakeMessage(Message::kSidrReq, next_attempt_tid())
                           .Set(mad::kSidrReq.request_id, local_id_)
                           .Set(mad::kSidrReq.partition_key, path.Get(mad::kPathRecord.p_key))
                           .Set(mad::kSidrReq.service_id, service)
                           .Set(mad::kSidrReq.private_data, private_data);
  WEFT_RETURN_IF_ERROR(manager_.Send(req, routes.primary));
  BeginAttempt(path, routes);
  Enter(State::kSidrReqSent, "sidr");
  RepeatUntilAnswered(req);
  return absl::OkStatus();
}

absl::Status Connection::SendSidrRep(const SidrRepParams& params) {
  WEFT_RETURN_IF_ERROR(Require(Message::kSidrRep, params.private_data, {State::kSidrReqRcvd}));
  WEFT_RETURN_IF_ERROR(manager_.Send(MakeSidrRep(tid_, remote_id_, service_, params.status)
                                         .Set(mad::kSidrRep.qpn, params.qpn)
                                         .Set(mad::kSidrRep.q_key, params.q_key)
                                         .Set(mad::kSidrRep.private_data, params.private_data),
                                     routes_.primary));
  EnterIdle("sidr");
  return absl::OkStatus();
}

absl::Status Connection::Notify(QpEvent event) {
  return event == QpEvent::kCommEstablished ? NotifyEstablished() : NotifyMigrated();
}

absl::Status Connection::NotifyEstablished() {
  if (state_ == State::kEstablished) return absl::AlreadyExistsError("already established");
  if (!IsIn({State::kRepSent, State::kMraRepRcvd})) return WrongState("establish");
  Enter(State::kEstablished, "notify");
  manager_.QueueEvent(local_id_, {.kind = IdEvent::Kind::kEstablishedByData});
  manager_.DeliverEvents();
  return absl::OkStatus();
}

// The passive side's QP is armed before its REP leaves, so it can migrate before any RTU has come.
absl::Status Connection::NotifyMigrated() {
  if (!IsIn({State::kEstablished, State::kRepSent, State::kMraRepRcvd})) {
    return WrongState("migrate");
  }
  if (!routes_.alternate) return absl::FailedPreconditionError("there is no alternate path");
  routes_ = {.primary = *routes_.alternate};
  if (state_ == State::kEstablished && lap_state_ == LapState::kUninit) {
    EnterLap(LapState::kIdle, "notify");
  }
  return absl::OkStatus();
}

void Connection::Destroy() {
  if (state_ == State::kDestroyed) return;
  if (const std::optional<mad::Mad> farewell = BuildFarewell()) {
    manager_.SendOrLose(*farewell, routes_.primary);
  }
  // From our REP or RTU onwards, the peer may be sending data.
  if (IsIn({State::kRepSent, State::kMraRepRcvd, State::kEstablished, State::kDreqSent,
            State::kDreqRcvd})) {
    BeginTimewait();
  }
  ReleaseEntries();
  manager_.FreeId(local_id_);
  Enter(State::kDestroyed, "destroy");
}

absl::Status Connection::Require(Message message, mad::ByteSpan private_data,
                                 std::initializer_list<State> states) const {
  if (!IsIn(states) || manager_.removed()) {
    return WrongState(absl::StrFormat("send %s", Name(message)));
  }
  return CheckPrivateData(message, private_data);
}

absl::Status Connection::RequireLap(Message message, mad::ByteSpan private_data,
                                    std::initializer_list<LapState> states) const {
  if (state_ == State::kEstablished && std::ranges::find(states, lap_state_) == states.end()) {
    return absl::FailedPreconditionError(absl::StrFormat(
        "cannot send %s in ESTABLISHED with LAP state %s", Name(message), Name(lap_state_)));
  }
  return Require(message, private_data, {State::kEstablished});
}

absl::Status Connection::WrongState(absl::string_view call) const {
  if (state_ != State::kDestroyed && manager_.removed()) {
    return absl::UnavailableError("the adapter was removed");
  }
  return absl::FailedPreconditionError(absl::StrFormat("cannot %s in %s", call, Name(state_)));
}

// Forgets the last peer, if the ID has had one.
void Connection::BeginAttempt(const mad::PathRecord& path, const Routes& routes) {
  remote_id_ = CommId(0);
  refused_by_peer_ = false;
  ++attempts_;
  routes_ = routes;
  tid_ = own_tid();
  p_key_ = path.Get(mad::kPathRecord.p_key);
  mtu_ = path.Get(mad::kPathRecord.mtu);
  response_wait_ = ActiveWait(path, manager_.options());
  retries_ = manager_.options().retries;
}

mad::Mad Connection::BuildReq(const ReqParams& params) const {
  using mad::kReq;
  const Options& options = manager_.options();
  mad::Mad req = MakeMessage(Message::kReq, next_attempt_tid())
                     .Set(kReq.local_comm_id, local_id_)
                     .Set(kReq.service_id, params.service)
                     .Set(kReq.local_ca_guid, manager_.ca_guid())
                     .Set(kReq.local_qpn, params.qp.qpn)
                     .Set(kReq.responder_resources, params.qp.responder_resources)
                     .Set(kReq.initiator_depth, params.qp.initiator_depth)
                     .Set(kReq.remote_cm_response_timeout, options.response_timeout)
                     .Set(kReq.end_to_end_flow_control, params.qp.flow_control)
                     .Set(kReq.srq, params.qp.srq)
                     .Set(kReq.starting_psn, params.qp.starting_psn)
                     .Set(kReq.local_cm_response_timeout, options.response_timeout)
                     .Set(kReq.retry_count, params.qp.retry_count)
                     .Set(kReq.partition_key, params.path.Get(mad::kPathRecord.p_key))
                     .Set(kReq.path_packet_payload_mtu, params.path.Get(mad::kPathRecord.mtu))
                     .Set(kReq.rnr_retry_count, params.qp.rnr_retry_count)
                     .Set(kReq.max_cm_retries, options.retries)
                     .Set(kReq.private_data, params.private_data);
  WritePath(params.path, manager_.ack_delay(), PathSlot::kReqPrimary, req);
  if (const uint8_t chosen = params.qp.ack_timeout.value_or(0); chosen != 0) {
    req.Set(kReq.primary_local_ack_timeout, chosen);
  }
  if (params.alternate_path) {
    WritePath(*params.alternate_path, manager_.ack_delay(), PathSlot::kReqAlternate, req);
  }
  return req;
}

mad::Mad Connection::BuildRej(RejectReason reason) const {
  if (reason != RejectReason::kTimeout) return MakeRej(envelope(tid_), unanswered(), reason);
  return MakeRej(envelope(tid_), unanswered(), reason, AriOf(manager_.ca_guid()));
}

mad::Mad Connection::BuildMra(Tid tid, uint8_t service_timeout, mad::ByteSpan private_data) const {
  return MakeMessage(Message::kMra, envelope(tid))
      .Set(mad::kMra.message_mraed, static_cast<uint8_t>(unanswered()))
      .Set(mad::kMra.service_timeout, service_timeout)
      .Set(mad::kMra.private_data, private_data);
}

mad::Mad Connection::BuildDreq() const {
  return MakeMessage(Message::kDreq, envelope(own_tid()))
      .Set(mad::kDreq.remote_qpn, remote_qp_.qpn);
}

// What the peer must hear when the ID is destroyed.
std::optional<mad::Mad> Connection::BuildFarewell() const {
  switch (state_) {
    case State::kReqSent:
    case State::kMraReqRcvd:
      return BuildRej(RejectReason::kTimeout);
    case State::kReqRcvd:
    case State::kMraReqSent:
    case State::kRepSent:
    case State::kRepRcvd:
    case State::kMraRepSent:
    case State::kMraRepRcvd:
      return BuildRej(RejectReason::kConsumer);
    case State::kEstablished:
      return BuildDreq();
    case State::kDreqRcvd:
      return MakeMessage(Message::kDrep, envelope(tid_));
    case State::kSidrReqRcvd:
      return MakeSidrRep(tid_, remote_id_, service_, SidrStatus::kRejected);
    case State::kIdle:
    case State::kListen:
    case State::kDreqSent:
    case State::kTimewait:
    case State::kSidrReqSent:
    case State::kDestroyed:
      break;
  }
  return std::nullopt;
}

}  // namespace weft::cm
