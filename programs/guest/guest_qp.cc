#include "programs/guest/guest_qp.h"

#include <utility>

#include "programs/kernel/uverbs/attributes.h"

namespace weft::programs {

GuestDataQp::GuestDataQp(hca_model::Adapter& adapter, FrameWriter& writer,
                         const weft_new_qp& wanted, hca_model::ProtectionDomain domain, Qpn number)
    : writer_(writer),
      handle_(wanted.handle),
      receives_(domain),
      qp_(adapter,
          {.type = static_cast<ibv_qp_type>(wanted.type),
           .domain = domain,
           .owner = *this,
           .send_completions = completions_,
           .receive_completions = completions_,
           .receives = receives_,
           .signals_all = wanted.signals_all != 0},
          number) {}

// A request that crosses a change to RESET is dropped, as those before it were.
bool GuestDataQp::PostSend(hca_model::SendWork work) {
  if (sends_ == kMostWorkRequests) return false;
  if (!qp_.PrepareToSend().ok()) return true;
  ++sends_;
  qp_.PostSend(std::move(work));
  return true;
}

bool GuestDataQp::PostReceive(hca_model::ReceiveWork work) {
  if (receives_.posted() == kMostWorkRequests) return false;
  if (qp_.state() == IBV_QPS_RESET) return true;
  receives_.waiting.push_back(std::move(work));
  qp_.OnReceivesPosted();
  return true;
}

bool GuestDataQp::Completions::Store(hca_model::WorkCompletion completion) {
  owner.sends_ -= owner.just_retired_;
  owner.writer_.Complete(owner.handle_, std::exchange(owner.just_retired_, 0), completion);
  return true;
}

hca_model::ReceiveWork GuestDataQp::Receives::Pop() {
  hca_model::ReceiveWork oldest = std::move(waiting.front());
  waiting.pop_front();
  return oldest;
}

void GuestDataQp::OnEvent(ibv_event_type event) {
  writer_.Write(WEFT_QP_EVENT, BytesOf(weft_qp_event{handle_, event}));
}

void GuestDataQp::OnState(ibv_qp_state state) {
  if (state == IBV_QPS_RESET) sends_ = 0;
}

}  // namespace weft::programs
