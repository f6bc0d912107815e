#include "cm/internal/managed_endpoint.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "mad/support/status_macros.h"

namespace weft::cm {

ManagedEndpoint::ManagedEndpoint(EndpointHost& host, Endpoint::Observer& observer,
                                 std::unique_ptr<Id> request)
    : host_(host), observer_(&observer), id_(std::move(request)), announced_(id_ == nullptr) {
  if (id_) {
    id_->set_observer(*this);
  } else {
    id_ = host_.manager().CreateId(*this);
  }
}

absl::Status ManagedEndpoint::Listen(const ListenOptions& options) {
  WEFT_RETURN_IF_ERROR(Require("listen", state() == State::kIdle));
  auto used = std::make_shared<size_t>(0);
  WEFT_RETURN_IF_ERROR(
      id_->Listen({.service = options.service,
                   .service_mask = options.service_mask,
                   .has_room = [used, backlog = options.backlog] { return *used < backlog; }}));
  backlog_used_ = std::move(used);
  return absl::OkStatus();
}

absl::Status ManagedEndpoint::Accept(const AcceptOptions& options) {
  const bool datagram = state() == State::kSidrReqRcvd;
  WEFT_RETURN_IF_ERROR(
      Require("accept", datagram || state() == State::kReqRcvd || state() == State::kMraReqSent));
  WEFT_RETURN_IF_ERROR(
      CheckPrivateData(datagram ? Message::kSidrRep : Message::kRep, options.private_data));
  if (datagram && options.qp != QpChoices()) {
    return absl::InvalidArgumentError("a SIDR request gets a UD QP, which has no RC attributes");
  }
  WEFT_RETURN_IF_ERROR(CheckChoices(options.qp));
  WEFT_RETURN_IF_ERROR(
      ProvideQp(datagram ? IBV_QPT_UD : IBV_QPT_RC, options.qpn, options.starting_psn));
  absl::Status sent = SendAcceptance(options);
  if (!sent.ok()) qp_.reset();
  LeaveBacklogIfAnswered();
  return sent;
}

// The peer's first data can overtake its RTU, and the application may want to answer that.
absl::Status ManagedEndpoint::SendAcceptance(const AcceptOptions& options) {
  ApplyChoices(options.qp, depths_for_req_);
  WEFT_RETURN_IF_ERROR(AdvanceQp(IBV_QPS_RTS));
  if (qp_type_ == IBV_QPT_RC) return id_->SendRep(qp_params_, options.private_data);
  return id_->SendSidrRep(
      {.qpn = qp_->number(), .q_key = kDatagramQKey, .private_data = options.private_data});
}

absl::Status ManagedEndpoint::Reject(RejectReason reason, mad::ByteSpan private_data) {
  WEFT_RETURN_IF_ERROR(
      state() == State::kSidrReqRcvd
          ? id_->SendSidrRep({.status = SidrStatus::kRejected, .private_data = private_data})
          : id_->SendRej(reason, private_data));
  ForceQp(IBV_QPS_ERR);
  LeaveBacklogIfAnswered();
  return absl::OkStatus();
}

absl::Status ManagedEndpoint::Mra(uint8_t service_timeout, mad::ByteSpan private_data) {
  return id_->SendMra(service_timeout, private_data);
}

absl::Status ManagedEndpoint::Confirm(mad::ByteSpan private_data) {
  WEFT_RETURN_IF_ERROR(
      Require("confirm", state() == State::kRepRcvd || state() == State::kMraRepSent));
  WEFT_RETURN_IF_ERROR(CheckPrivateData(Message::kRtu, private_data));
  WEFT_RETURN_IF_ERROR(AdvanceQp(IBV_QPS_RTS));
  WEFT_RETURN_IF_ERROR(id_->SendRtu(private_data));
  Raise({.kind = EventKind::kEstablished});
  return absl::OkStatus();
}

absl::Status ManagedEndpoint::Disconnect(mad::ByteSpan private_data) {
  // DREQ_RCVD is seen only inside kDisconnected, where applications habitually call this.
  WEFT_RETURN_IF_ERROR(state() == State::kDreqRcvd ? id_->SendDrep(private_data)
                                                   : id_->SendDreq(private_data));
  query_.reset();
  ForceQp(IBV_QPS_ERR);
  return absl::OkStatus();
}

absl::Status ManagedEndpoint::AnswerAlternatePath(AprStatus status, mad::ByteSpan private_data) {
  WEFT_RETURN_IF_ERROR(id_->SendApr(status, private_data));
  if (status == AprStatus::kSuccess) LoadAlternatePath();
  return absl::OkStatus();
}

void ManagedEndpoint::Destroy() {
  query_.reset();
  id_->Destroy();
  qp_.reset();
  backlog_place_.Release();
  for (const Event& event : std::exchange(events_, {})) {
    if (event.request) event.request->Destroy();
  }
}

void ManagedEndpoint::ReleaseEvents() {
  held_ = false;
  host_.Deliver(*this);
}

absl::Status ManagedEndpoint::Require(absl::string_view call, bool allowed) const {
  if (state() != State::kDestroyed && host_.manager().removed()) {
    return absl::UnavailableError("the adapter was removed");
  }
  if (allowed && !query_) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrFormat("cannot %s in %s", call, query_ ? "a path query" : Name(state())));
}

absl::Status ManagedEndpoint::CheckChoices(const QpChoices& choices) const {
  const mad::AdapterLimits limits = host_.verbs().limits();
  WEFT_RETURN_IF_ERROR(CheckAtMost("rnr_retry", choices.rnr_retry, kMaxQpRetries));
  WEFT_RETURN_IF_ERROR(CheckAtMost("ack_timeout", choices.ack_timeout.value_or(0), kMaxTimeout));
  WEFT_RETURN_IF_ERROR(CheckAtMost("responder_resources", choices.responder_resources.value_or(0),
                                   limits.max_responder_resources));
  return CheckAtMost("initiator_depth", choices.initiator_depth.value_or(0),
                     limits.max_initiator_depth);
}

// A depth that the application leaves open is the adapter's limit, but no more than is `useful`.
void ManagedEndpoint::ApplyChoices(const QpChoices& choices, ReadDepths useful) {
  const mad::AdapterLimits limits = host_.verbs().limits();
  qp_params_.responder_resources = choices.responder_resources.value_or(
      std::min(limits.max_responder_resources, useful.responder_resources));
  qp_params_.initiator_depth = choices.initiator_depth.value_or(
      std::min(limits.max_initiator_depth, useful.initiator_depth));
  qp_params_.rnr_retry_count = choices.rnr_retry;
  qp_params_.srq = choices.srq;
  qp_params_.flow_control = choices.flow_control;
  qp_params_.ack_timeout = choices.ack_timeout;
}

// Leaves a QP in RESET.
absl::Status ManagedEndpoint::ProvideQp(ibv_qp_type type, std::optional<Qpn> number,
                                        std::optional<Psn> psn) {
  if (qp_ && qp_type_ == type && number.value_or(qp_->number()) == qp_->number()) {
    ForceQp(IBV_QPS_RESET);
  } else {
    WEFT_ASSIGN_OR_RETURN(qp_, host_.verbs().CreateQp({.type = type, .number = number}));
    qp_type_ = type;
    qp_->set_event_handler([this](ibv_event_type event) { OnQpEvent(event); });
  }
  qp_params_ = {.qpn = qp_->number(), .starting_psn = psn ? *psn : host_.DrawPsn()};
  return absl::OkStatus();
}

// Takes the steps that are left on the way from RESET to `target`.
absl::Status ManagedEndpoint::AdvanceQp(ibv_qp_state target) {
  if (qp_->state() > IBV_QPS_RTS) return absl::FailedPreconditionError("the QP has failed");
  for (const ibv_qp_state step : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
    if (step <= qp_->state() || step > target) continue;
    WEFT_ASSIGN_OR_RETURN(const mad::QpChange change, id_->QpChangeFor(step, qp_params_));
    WEFT_RETURN_IF_ERROR(qp_->Modify(change));
  }
  return absl::OkStatus();
}

// For RESET and ERR, which need no attributes. A QP in RESET does nothing, and cannot go to ERR.
void ManagedEndpoint::ForceQp(ibv_qp_state state) {
  if (!qp_ || qp_->state() == state || qp_->state() == IBV_QPS_RESET) return;
  mad::QpChange change{.mask = IBV_QP_STATE};
  change.attributes.qp_state = state;
  LogIfFailed("stop its QP", qp_->Modify(change));
}

void ManagedEndpoint::LoadAlternatePath() {
  const absl::StatusOr<mad::QpChange> change = id_->QpChangeForAlternatePath();
  LogIfFailed("load its alternate path", change.ok() ? qp_->Modify(*change) : change.status());
}

void ManagedEndpoint::LogIfFailed(absl::string_view action, const absl::Status& status) const {
  if (status.ok()) return;
  host_.env().Log(mad::Severity::kWarning, "cm",
                  absl::StrFormat("ID %#010x cannot %s: %s", local_comm_id().value(), action,
                                  status.message()));
}

}  // namespace weft::cm
