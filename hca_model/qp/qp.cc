// A QP's states, and the calls of its application.
#include "hca_model/qp/qp.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "hca_model/qp/qp_names.h"
#include "hca_model/qp/qp_rules.h"
#include "hca_model/transport/rc_requester.h"
#include "hca_model/transport/responder.h"
#include "hca_model/transport/unreliable_sender.h"
#include "mad/support/status_macros.h"

namespace weft::hca_model {
namespace {

ibv_wc_opcode CompletionOpcodeOf(ibv_wr_opcode opcode) {
  switch (opcode) {
    case IBV_WR_RDMA_WRITE:
    case IBV_WR_RDMA_WRITE_WITH_IMM:
      return IBV_WC_RDMA_WRITE;
    case IBV_WR_RDMA_READ:
      return IBV_WC_RDMA_READ;
    case IBV_WR_ATOMIC_CMP_AND_SWP:
      return IBV_WC_COMP_SWAP;
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
      return IBV_WC_FETCH_ADD;
    case IBV_WR_BIND_MW:
      return IBV_WC_BIND_MW;
    case IBV_WR_LOCAL_INV:
      return IBV_WC_LOCAL_INV;
    default:
      return IBV_WC_SEND;
  }
}

}  // namespace

Qp::Qp(Adapter& adapter, const Setup& setup, Qpn number)
    : adapter_(adapter), setup_(setup), incarnation_{.node = adapter.node(), .qpn = number} {
  adapter_.Add(number, *this);
  BeginIncarnation();
  Report("", QpStateName(state()), "create");
}

Qp::~Qp() {
  Report(QpStateName(state()), "DESTROYED", "destroy");
  adapter_.Forget(number());
}

absl::Status Qp::Modify(const mad::QpChange& change) {
  WEFT_ASSIGN_OR_RETURN(const ibv_qp_state next, CheckTransition(type(), state(), change));
  WEFT_RETURN_IF_ERROR(CheckValues(change, adapter_.port_count(), Adapter::kLimits));
  ApplyChange(change, attributes_);
  if (next != state()) Enter(next, "modify");
  return absl::OkStatus();
}

void Qp::Fail(absl::string_view trigger, ibv_qp_state state) { Enter(state, trigger); }

void Qp::Enter(ibv_qp_state next, absl::string_view trigger) {
  Report(QpStateName(state()), QpStateName(next), trigger);
  attributes_.qp_state = next;
  setup_.owner.OnState(next);
  switch (next) {
    case IBV_QPS_RESET:
      for (uint32_t left = setup_.shares_receives ? 0 : setup_.receives.posted(); left > 0;
           --left) {
        setup_.receives.Take();
      }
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
      FlushReceives();
      if (setup_.shares_receives) Raise(IBV_EVENT_QP_LAST_WQE_REACHED);
      return;
    default:
      return;
  }
}

void Qp::BeginIncarnation() {
  send_queue_.reset();
  responder_.reset();
  claimed_.reset();
  failure_.Release();
  unsignalled_ = 0;
  attributes_ = {};
  incarnation_.created = adapter_.fabric().queue().now();
  incarnation_.born = adapter_.data_plane().NextStamp();
  incarnation_.connected = {};
}

void Qp::Report(absl::string_view from, absl::string_view to, absl::string_view trigger) const {
  adapter_.fabric().Emit(adapter_.node(),
                         mad::StateChanged{mad::Subject::kQp, number().value(), from, to, trigger});
}

bool Qp::is_draining() const {
  return state() == IBV_QPS_SQD && send_queue_ && !send_queue_->drained();
}

void Qp::CheckDrained() {
  if (state() != IBV_QPS_SQD || attributes_.en_sqd_async_notify == 0) return;
  if (is_draining()) return;
  attributes_.en_sqd_async_notify = 0;
  Raise(IBV_EVENT_SQ_DRAINED);
}

absl::Status Qp::PrepareToSend() {
  if (state() < IBV_QPS_RTS) {
    return absl::FailedPreconditionError(
        absl::StrCat("a QP in ", QpStateName(state()), " cannot send"));
  }
  return state() >= IBV_QPS_SQE ? absl::OkStatus() : adapter_.data_plane().Prepare();
}

void Qp::PostSend(SendWork work) {
  if (state() >= IBV_QPS_SQE) return CompleteSend(work, IBV_WC_WR_FLUSH_ERR);
  if (!send_queue_ && type() == IBV_QPT_RC) send_queue_ = std::make_unique<RcRequester>(*this);
  if (!send_queue_) send_queue_ = std::make_unique<UnreliableSender>(*this);
  send_queue_->Post(std::move(work));
}

void Qp::CompleteSend(const SendWork& work, ibv_wc_status status, std::vector<uint8_t> bytes_read) {
  ++unsignalled_;
  const bool succeeded = status == IBV_WC_SUCCESS;
  if (succeeded && !setup_.signals_all && (work.flags & IBV_SEND_SIGNALED) == 0) return;
  setup_.owner.OnSendsRetired(std::exchange(unsignalled_, 0));
  WorkCompletion completion{
      {.id = work.id, .status = status, .opcode = CompletionOpcodeOf(work.opcode)}};
  if (succeeded) {
    completion.length = work.length;
    completion.payload = std::move(bytes_read);
  }
  Complete(setup_.send_completions, std::move(completion));
}

void Qp::OnReceivesPosted() {
  if (state() == IBV_QPS_ERR) FlushReceives();
}

const ReceiveWork* Qp::ClaimReceive() {
  if (!claimed_) claimed_ = setup_.receives.Take();
  return claimed_ ? &*claimed_ : nullptr;
}

void Qp::CompleteReceive(WorkCompletion completion) {
  completion.id = std::exchange(claimed_, std::nullopt).value_or(ReceiveWork()).id;
  if (completion.opcode != IBV_WC_RECV_RDMA_WITH_IMM) completion.opcode = IBV_WC_RECV;
  Complete(setup_.receive_completions, std::move(completion));
}

// What a shared queue holds is left for its other QPs.
void Qp::FlushReceives() {
  for (uint32_t left = (claimed_ ? 1 : 0) + (setup_.shares_receives ? 0 : setup_.receives.posted());
       left > 0 && ClaimReceive() != nullptr; --left) {
    CompleteReceive({{.status = IBV_WC_WR_FLUSH_ERR}});
  }
}

void Qp::Complete(CompletionQueue& queue, WorkCompletion completion) {
  completion.qpn = number();
  if (queue.Push(std::move(completion)) || state() == IBV_QPS_ERR || failure_.held()) return;
  // A transport is in the middle of its work, and cannot be flushed now.
  failure_ = adapter_.After({}, [this] {
    Raise(IBV_EVENT_QP_FATAL);
    if (state() != IBV_QPS_ERR) Fail("completion queue overrun");
  });
}

absl::Status Qp::CheckGroup(const Gid& mgid, Lid mlid) const {
  if (type() != IBV_QPT_UD) return absl::InvalidArgumentError("only a UD QP can be in a group");
  if (IsMulticast(mgid) && IsMulticast(mlid)) return absl::OkStatus();
  return absl::InvalidArgumentError("a group has a multicast GID and a multicast LID");
}

absl::Status Qp::AttachMulticast(const Gid& mgid, Lid mlid) {
  WEFT_RETURN_IF_ERROR(CheckGroup(mgid, mlid));
  if (adapter_.Attach(number(), mgid, mlid)) ++groups_;
  return absl::OkStatus();
}

absl::Status Qp::DetachMulticast(const Gid& mgid, Lid mlid) {
  WEFT_RETURN_IF_ERROR(CheckGroup(mgid, mlid));
  if (!adapter_.Detach(number(), mgid, mlid)) {
    return absl::InvalidArgumentError("the QP is not attached to that group");
  }
  --groups_;
  return absl::OkStatus();
}

}  // namespace weft::hca_model
