#include "hca_model/transport/unreliable_sender.h"

#include <utility>

#include "hca_model/transport/psn.h"

namespace weft::hca_model {

void UnreliableSender::Resume() {
  if (begun_) return;
  begun_ = Begin();
  if (begun_) SendFrom(0);
}

void UnreliableSender::SendFrom(uint32_t offset) {
  fabric::Burst burst = BurstOf(*begun_, offset, kPsnCount);
  burst.psn = PsnAfter(Psn(qp().attributes().sq_psn), packets_sent_);
  auto on_sent = [this, offset, packets = burst.packets(), mtu = burst.mtu](uint32_t left) {
    transmission_.Release();
    // A datagram whose path changes under it is lost. The rest of a longer message goes on.
    const bool has_rest = left < packets && qp().type() == IBV_QPT_UC;
    packets_sent_ += has_rest ? left : packets;
    if (has_rest) return SendFrom(offset + left * mtu);
    Complete(IBV_WC_SUCCESS);
    qp().CheckDrained();
    Resume();
  };
  transmission_ = qp().adapter().data_plane().Send(qp().port(), std::move(burst), on_sent);
}

void UnreliableSender::FlushBegun() {
  transmission_.Release();
  if (begun_) Complete(IBV_WC_WR_FLUSH_ERR);
}

void UnreliableSender::Complete(ibv_wc_status status) {
  qp().CompleteSend(*begun_, status);
  begun_.reset();
}

}  // namespace weft::hca_model
