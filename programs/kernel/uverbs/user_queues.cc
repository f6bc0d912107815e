#include "programs/kernel/uverbs/user_queues.h"

#include "hca_model/qp/qp_names.h"
#include "programs/kernel/struct_bytes.h"

namespace weft::programs {

void EventSource::RaiseAsync(ibv_event_type event) {
  if (pipe_ && pipe_->Write(BytesOf(ib_uverbs_async_event_desc{tag_, event}))) ++raised_;
}

void EventSource::RaiseCompletion() {
  if (pipe_ && pipe_->Write(BytesOf(ib_uverbs_comp_event_desc{tag_}))) ++raised_;
}

// Both kinds of record begin with the tag.
uint32_t EventSource::Close() {
  if (raised_ == 0) return 0;
  return raised_ - pipe_->Withdraw([this](absl::string_view record) {
    return StructAt<uint64_t>(record) == tag_;
  });
}

void UserCq::Resize(std::unique_ptr<Ring> ring) {
  ring_->MoveUnconsumedTo(*ring);
  ring_ = std::move(ring);
}

// A program completes millions of requests, so only its failures are events of the run.
bool UserCq::Store(hca_model::WorkCompletion completion) {
  if (completion.status != IBV_WC_SUCCESS && completion.status != IBV_WC_WR_FLUSH_ERR) {
    adapter_.fabric().Emit(
        adapter_.node(),
        mad::Raised{mad::Subject::kQp, completion.qpn.value(),
                    hca_model::CompletionKind(completion.opcode), completion.status});
  }
  pacer_.OnMemoryWritten();
  return ring_->Push(BytesOf(CompletionEntry(completion)));
}

void UserReceiveQueue::Resize(std::unique_ptr<Ring> ring) {
  ring_->MoveUnreadTo(*ring);
  ring_ = std::move(ring);
}

hca_model::ReceiveWork UserReceiveQueue::Pop() {
  hca_model::ReceiveWork work = ParseReceiveEntry(ring_->Read());
  ring_->Release(1);
  return work;
}

UserQp::UserQp(hca_model::Adapter& adapter, RingFile& file, Parts parts, EventSource events,
               Qpn number)
    : file_(file),
      parts_(std::move(parts)),
      events_(std::move(events)),
      qp_(adapter,
          {parts_.type, *parts_.domain, *this, *parts_.send_cq, *parts_.receive_cq,
           *parts_.receives, parts_.shares_receives, parts_.signals_all},
          number) {}

UserQp::~UserQp() {
  file_.ShowState(parts_.handle, IBV_QPS_RESET);
  file_.ClearDoorbell(parts_.handle);
}

absl::Status UserQp::RingDoorbell(const AddressHandles& handles) {
  file_.ClearDoorbell(parts_.handle);
  Ring& sends = *parts_.sends;
  if (absl::Status ready = qp_.PrepareToSend(); !ready.ok()) {
    sends.Clear();
    return ready;
  }
  for (uint32_t left = sends.unread(); left > 0; --left) {
    qp_.PostSend(ParseSendEntry(sends.Read(), parts_.type == IBV_QPT_UD ? &handles : nullptr));
  }
  return absl::OkStatus();
}

void UserQp::OnEvent(ibv_event_type event) {
  // Our CM wants this event in RTS too, but real adapters raise it only in RTR.
  if (event == IBV_EVENT_COMM_EST && qp_.state() != IBV_QPS_RTR) return;
  if (event < hca_model::QpEventNames().size()) {
    const hca_model::Adapter& adapter = qp_.adapter();
    adapter.fabric().Emit(adapter.node(), mad::Raised{mad::Subject::kQp, qp_.number().value(),
                                                      hca_model::QpEventNames()[event]});
  }
  events_.RaiseAsync(event);
}

void UserQp::OnState(ibv_qp_state state) {
  if (state == IBV_QPS_RESET) parts_.sends->Clear();
  file_.ShowState(parts_.handle, state);
}

}  // namespace weft::programs
