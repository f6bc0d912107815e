// Turns an Id's events into the application's, and delivers them.
#include <array>
#include <cerrno>
#include <utility>

#include "cm/internal/managed_endpoint.h"
#include "mad/wire/cm_messages.h"

namespace weft::cm {

absl::string_view Name(EventKind kind) {
  static constexpr std::array<absl::string_view, kEventKindCount> kNames{
      "CONNECT_REQUEST",  "CONNECT_RESPONSE",  "ESTABLISHED",   "REJECTED",
      "UNREACHABLE",      "DISCONNECTED",      "TIMEWAIT_EXIT", "PATH_ERROR",
      "ALT_PATH_REQUEST", "ALT_PATH_RESPONSE", "DEVICE_REMOVAL"};
  return kNames[static_cast<size_t>(kind)];
}

void ManagedEndpoint::OnEvent(Id& /*id*/, IdEvent& event) {
  LeaveBacklogIfAnswered();
  switch (event.kind) {
    case IdEvent::Kind::kReceived:
      OnMessage(event);
      break;
    case IdEvent::Kind::kTimedOut:
      OnTimedOut(event.message);
      break;
    case IdEvent::Kind::kEstablishedByData:
      OnEstablished(mad::Mad());
      break;
    case IdEvent::Kind::kTimewaitExit:
      Raise({.kind = EventKind::kTimewaitExit});
      break;
    case IdEvent::Kind::kDeviceRemoval:
      RaiseEnd({.kind = EventKind::kDeviceRemoval});
      break;
  }
}

void ManagedEndpoint::OnMessage(IdEvent& event) {
  const mad::Mad& mad = event.message;
  switch (MessageOf(mad).value_or(Message::kMra)) {
    case Message::kReq:
    case Message::kSidrReq:
      event.request ? OnRequest(event) : OnPeerRequest(mad);
      break;
    case Message::kRep:
      Raise({.kind = EventKind::kConnectResponse, .message = mad});
      break;
    case Message::kRtu:
      OnEstablished(mad);
      break;
    case Message::kRej:
      RaiseEnd({.kind = EventKind::kRejected, .code = mad.Get(mad::kRej.reason), .message = mad});
      break;
    case Message::kDreq:
      OnDreq(mad);
      break;
    case Message::kDrep:
      RaiseEnd({.kind = EventKind::kDisconnected, .message = mad});
      break;
    case Message::kSidrRep: {
      const uint8_t status = mad.Get(mad::kSidrRep.status);
      const bool found = SidrStatus{status} == SidrStatus::kSuccess;
      Raise({found ? EventKind::kEstablished : EventKind::kUnreachable, status, mad});
      break;
    }
    case Message::kLap:
      Raise({.kind = EventKind::kAltPathRequest, .message = mad});
      break;
    case Message::kApr: {
      const uint8_t status = mad.Get(mad::kApr.ap_status);
      if (AprStatus{status} == AprStatus::kSuccess) LoadAlternatePath();
      Raise({.kind = EventKind::kAltPathResponse, .code = status, .message = mad});
      break;
    }
    case Message::kMra:  // It only lengthens a timer.
      break;
  }
}

void ManagedEndpoint::OnRequest(IdEvent& event) {
  auto child = std::make_unique<ManagedEndpoint>(host_, *observer_, std::move(event.request));
  child->NoteDepthsOf(event.message);
  ++*backlog_used_;
  child->backlog_place_ = Handle([used = backlog_used_] { --*used; });
  const int64_t comm_id = child->local_comm_id().value();
  Raise({EventKind::kConnectRequest, comm_id, event.message, std::move(child)});
}

// What the peer will ask for is what we serve, and the reverse.
void ManagedEndpoint::NoteDepthsOf(const mad::Mad& req) {
  if (MessageOf(req) != Message::kReq) return;
  depths_for_req_ = {.responder_resources = req.Get(mad::kReq.initiator_depth),
                     .initiator_depth = req.Get(mad::kReq.responder_resources)};
}

// The application has asked for this connection, so it is not asked again.
void ManagedEndpoint::OnPeerRequest(const mad::Mad& req) {
  peer_attempt_->peer_req = req;
  NoteDepthsOf(req);
  ForceQp(IBV_QPS_RESET);  // The peer's path may end at another port.
  const absl::Status sent =
      SendAcceptance({.private_data = peer_attempt_->private_data, .qp = peer_attempt_->qp});
  if (sent.ok()) return;
  LogIfFailed("reject its peer", Reject(RejectReason::kConsumer, {}));
  RaisePathError(sent);
}

void ManagedEndpoint::OnEstablished(const mad::Mad& rtu) {
  const std::unique_ptr<PeerAttempt> attempt = std::move(peer_attempt_);
  Raise({.kind = EventKind::kEstablished,
         .message = attempt ? attempt->peer_req.value_or(rtu) : rtu});
}

// Notify fails where there is nothing to do: the RTU came first, or the connection has ended.
void ManagedEndpoint::OnQpEvent(ibv_event_type event) {
  if (!auto_notify_ || (event != IBV_EVENT_COMM_EST && event != IBV_EVENT_PATH_MIG)) return;
  Notify(event == IBV_EVENT_COMM_EST ? QpEvent::kCommEstablished : QpEvent::kPathMigrated)
      .IgnoreError();
}

void ManagedEndpoint::OnDreq(const mad::Mad& dreq) {
  bool deleted = false;
  on_deletion_ = Handle([&deleted] { deleted = true; });
  RaiseEnd({.kind = EventKind::kDisconnected, .message = dreq});
  if (deleted) return;
  on_deletion_.Release();
  // The callback may have answered, by Disconnect or Destroy.
  if (state() == State::kDreqRcvd) LogIfFailed("answer a DREQ", id_->SendDrep({}));
}

void ManagedEndpoint::OnTimedOut(const mad::Mad& sent) {
  const std::optional<Message> message = MessageOf(sent);
  if (message == Message::kLap) {
    Raise({.kind = EventKind::kAltPathResponse, .code = -ETIMEDOUT});
  } else {
    RaiseEnd(
        {.kind = message == Message::kDreq ? EventKind::kDisconnected : EventKind::kUnreachable,
         .code = -ETIMEDOUT});
  }
}

// A request that its sender withdrew keeps its place until it is delivered, which bounds the queue.
void ManagedEndpoint::LeaveBacklogIfAnswered() {
  const bool unanswered =
      state() == State::kReqRcvd || state() == State::kMraReqSent || state() == State::kSidrReqRcvd;
  if (announced_ && !unanswered) backlog_place_.Release();
}

void ManagedEndpoint::Raise(Event event) {
  events_.push_back(std::move(event));
  host_.Deliver(*this);
}

void ManagedEndpoint::RaiseEnd(Event event) {
  query_.reset();
  ForceQp(IBV_QPS_ERR);
  Raise(std::move(event));
}

void ManagedEndpoint::DeliverNext() {
  Event event = std::move(events_.front());
  events_.pop_front();
  if (event.request) {
    auto& child = static_cast<ManagedEndpoint&>(*event.request);
    child.announced_ = true;
    child.observer_ = observer_;
    child.LeaveBacklogIfAnswered();
    host_.DeliverFirst(child);
  }
  host_.env().Emit(
      mad::Raised{mad::Subject::kCmId, local_comm_id().value(), Name(event.kind), event.code});
  observer_->OnEvent(*this, event);
  if (event.request) event.request->Destroy();
}

}  // namespace weft::cm
