// A QP's states, and the calls of its application.
#include "hca_model/qp/qp.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "hca_model/qp/qp_names.h"
#include "hca_model/qp/qp_rules.h"
#include "hca_model/qp/rc_requester.h"
#include "hca_model/qp/rc_responder.h"
#include "hca_model/qp/ud_sender.h"
#include "mad/send_request.h"
#include "mad/support/status_macros.h"

namespace weft::hca_model {

Qp::Qp(Adapter& adapter, const mad::QpOptions& options, Qpn number)
    : adapter_(adapter),
      type_(options.type),
      send_queue_depth_(options.send_queue_depth),
      receive_queue_depth_(options.receive_queue_depth),
      incarnation_{.node = adapter.node(), .qpn = number} {
  BeginIncarnation();
  Report("", QpStateName(state()), "create");
}

Qp::~Qp() {
  Report(QpStateName(state()), "DESTROYED", "destroy");
  adapter_.Forget(number());
}

absl::Status Qp::Modify(const mad::QpChange& change) {
  WEFT_ASSIGN_OR_RETURN(const ibv_qp_state next, CheckTransition(type_, state(), change));
  const PortNumber port_count = adapter_.fabric().topology().node(adapter_.node()).port_count();
  WEFT_RETURN_IF_ERROR(CheckValues(change, port_count, adapter_.limits()));
  ApplyChange(change, attributes_);
  if (next != state()) Enter(next, "modify");
  return absl::OkStatus();
}

void Qp::Fail(absl::string_view trigger, ibv_qp_state state) { Enter(state, trigger); }

void Qp::Enter(ibv_qp_state next, absl::string_view trigger) {
  Report(QpStateName(state()), QpStateName(next), trigger);
  attributes_.qp_state = next;
  switch (next) {
    case IBV_QPS_RESET:
      return BeginIncarnation();
    case IBV_QPS_RTR:
      incarnation_.connected = adapter_.data_plane().NextStamp();
      peer_born_ = adapter_.data_plane().BirthOf(port(), Lid(attributes_.ah_attr.dlid),
                                                 Qpn(attributes_.dest_qp_num));
      return;
    case IBV_QPS_RTS:
      attributes_.en_sqd_async_notify = 0;
      if (send_queue_) send_queue_->Resume();
      return;
    case IBV_QPS_SQD:
      return CheckDrained();
    case IBV_QPS_SQE:
      return send_queue_->Flush();
    case IBV_QPS_ERR:
      if (send_queue_) send_queue_->Flush();
      if (responder_) responder_->Stop();
      while (!receives_.empty()) CompleteReceive({.status = IBV_WC_WR_FLUSH_ERR});
      return;
    default:
      return;
  }
}

void Qp::BeginIncarnation() {
  send_queue_.reset();
  responder_.reset();
  receives_.clear();
  sends_undelivered_ = receives_undelivered_ = 0;
  attributes_ = {};
  incarnation_.created = adapter_.fabric().queue().now();
  incarnation_.born = adapter_.data_plane().NextStamp();
  incarnation_.connected = {};
}

void Qp::Report(absl::string_view from, absl::string_view to, absl::string_view trigger) const {
  adapter_.fabric().Emit(adapter_.node(),
                         mad::StateChanged{mad::Subject::kQp, number().value(), from, to, trigger});
}

void Qp::CheckDrained() {
  if (state() != IBV_QPS_SQD || attributes_.en_sqd_async_notify == 0) return;
  if (send_queue_ && !send_queue_->drained()) return;
  attributes_.en_sqd_async_notify = 0;
  Notify(IBV_EVENT_SQ_DRAINED);
}

absl::Status Qp::PostSend(mad::SendRequest request) {
  if (state() < IBV_QPS_RTS) {
    return absl::FailedPreconditionError(
        absl::StrCat("a QP in ", QpStateName(state()), " cannot send"));
  }
  WEFT_RETURN_IF_ERROR(mad::CheckSendRequest(type_, request));
  if (sends_undelivered_ >= send_queue_depth_) {
    return absl::ResourceExhaustedError("the send queue is full");
  }
  if (state() == IBV_QPS_SQE || state() == IBV_QPS_ERR) {
    Notify(CompletionOf(request, IBV_WC_WR_FLUSH_ERR));
  } else {
    WEFT_RETURN_IF_ERROR(adapter_.data_plane().Prepare());
    if (!send_queue_ && type_ == IBV_QPT_RC) send_queue_ = std::make_unique<RcRequester>(*this);
    if (!send_queue_) send_queue_ = std::make_unique<UdSender>(*this);
    send_queue_->Post(std::move(request));
  }
  ++sends_undelivered_;
  return absl::OkStatus();
}

absl::Status Qp::PostReceive(const mad::ReceiveRequest& request) {
  if (state() == IBV_QPS_RESET) {
    return absl::FailedPreconditionError("a QP in RESET takes no receives");
  }
  if (receives_undelivered_ >= receive_queue_depth_) {
    return absl::ResourceExhaustedError("the receive queue is full");
  }
  ++receives_undelivered_;
  receives_.push_back(request);
  if (state() == IBV_QPS_ERR) CompleteReceive({.status = IBV_WC_WR_FLUSH_ERR});
  return absl::OkStatus();
}

void Qp::CompleteReceive(mad::Completion completion) {
  completion.id = receives_.front().id;
  completion.opcode = IBV_WC_RECV;
  receives_.pop_front();
  Notify(std::move(completion));
}

absl::Status Qp::CheckGroup(const Gid& mgid, Lid mlid) const {
  if (type_ != IBV_QPT_UD) return absl::InvalidArgumentError("only a UD QP can be in a group");
  if (IsMulticast(mgid) && IsMulticast(mlid)) return absl::OkStatus();
  return absl::InvalidArgumentError("a group has a multicast GID and a multicast LID");
}

absl::Status Qp::AttachMulticast(const Gid& mgid, Lid mlid) {
  WEFT_RETURN_IF_ERROR(CheckGroup(mgid, mlid));
  adapter_.Attach(number(), mgid, mlid);
  return absl::OkStatus();
}

absl::Status Qp::DetachMulticast(const Gid& mgid, Lid mlid) {
  WEFT_RETURN_IF_ERROR(CheckGroup(mgid, mlid));
  if (adapter_.Detach(number(), mgid, mlid)) return absl::OkStatus();
  return absl::InvalidArgumentError("the QP is not attached to that group");
}

void Qp::set_completion_handler(CompletionHandler handler) {
  on_completion_ = handler ? std::make_shared<CompletionHandler>(std::move(handler)) : nullptr;
}

void Qp::set_event_handler(EventHandler handler) {
  on_event_ = handler ? std::make_shared<EventHandler>(std::move(handler)) : nullptr;
}

void Qp::Deliver(const mad::Completion& completion) {
  --(completion.opcode == IBV_WC_RECV ? receives_undelivered_ : sends_undelivered_);
  adapter_.fabric().Emit(adapter_.node(),
                         mad::Raised{mad::Subject::kQp, number().value(),
                                     CompletionKind(completion.opcode), completion.status});
  if (const std::shared_ptr handler = on_completion_) (*handler)(completion);
}

void Qp::Deliver(ibv_event_type event) {
  adapter_.fabric().Emit(adapter_.node(),
                         mad::Raised{mad::Subject::kQp, number().value(), QpEventNames()[event]});
  if (const std::shared_ptr handler = on_event_) (*handler)(event);
}

}  // namespace weft::hca_model
