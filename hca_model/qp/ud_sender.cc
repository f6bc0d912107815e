#include "hca_model/qp/ud_sender.h"

#include <utility>

#include "hca_model/qp/psn.h"

namespace weft::hca_model {

void UdSender::Post(mad::SendRequest request) {
  requests_.push_back(std::move(request));
  Resume();
}

void UdSender::Resume() {
  if (transmission_.held() || requests_.empty() || qp_.state() != IBV_QPS_RTS) return;
  mad::SendRequest& request = requests_.front();
  if (request.length > qp_.mtu()) {
    CompleteOldest(IBV_WC_LOC_LEN_ERR);
    return qp_.Fail("datagram too long", IBV_QPS_SQE);
  }
  const mad::Address to = request.to.value_or(mad::Address());
  fabric::Burst burst = qp_.NewBurst(fabric::Burst::Kind::kDatagram, to);
  // A request whose Q_Key has its high bit set gets the QP's own.
  burst.q_key = to.q_key.value() >> 31 != 0 ? QKey(qp_.attributes().qkey) : to.q_key;
  burst.psn = PsnAfter(Psn(qp_.attributes().sq_psn), datagrams_sent_++);
  burst.length = burst.message_length = request.length;
  burst.message = TakePayload(request);
  transmission_ = qp_.adapter().data_plane().Send(qp_.port(), std::move(burst), [this](uint32_t) {
    transmission_.Release();
    CompleteOldest(IBV_WC_SUCCESS);
    qp_.CheckDrained();
    Resume();
  });
}

void UdSender::Flush() {
  transmission_.Release();
  while (!requests_.empty()) CompleteOldest(IBV_WC_WR_FLUSH_ERR);
}

void UdSender::CompleteOldest(ibv_wc_status status) {
  qp_.Notify(CompletionOf(requests_.front(), status));
  requests_.pop_front();
}

}  // namespace weft::hca_model
