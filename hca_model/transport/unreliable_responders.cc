#include "hca_model/transport/unreliable_responders.h"

#include <utility>

#include "hca_model/transport/psn.h"

namespace weft::hca_model {

void UcResponder::OnRequest(const fabric::Burst& request) {
  if (!std::exchange(established_, true)) qp().Raise(IBV_EVENT_COMM_EST);
  const uint32_t taken = std::exchange(bytes_taken_, 0);
  if (request.offset != 0 && (request.offset != taken || request.psn != expected_)) {
    return RecordLoss(request, "out of sequence");
  }
  if (!FitsMtu(request)) return RecordLoss(request, "the QP has another MTU");

  const bool is_send = request.kind == fabric::Burst::Kind::kSend;
  const Syndrome syndrome = is_send ? TakeSend(request, 0) : TakeWrite(request, 0);
  if (syndrome == Syndrome::kNotReady) return RecordLoss(request, "no receive is posted");
  if (syndrome != Syndrome::kAck) {
    return is_send ? qp().Fail("receive failed") : RecordLoss(request, "access violation");
  }
  expected_ = PsnAfter(request.psn, request.packets());
  if (!request.ends_message()) bytes_taken_ = request.offset + request.length;
}

void UdResponder::OnRequest(const fabric::Burst& request) {
  mad::Address from{.lid = request.source_lid,
                    .qpn = request.sender.qpn,
                    .q_key = request.q_key,
                    .sl = request.sl,
                    .p_key_index = qp().attributes().pkey_index};
  if (IsUnicast(request.destination_lid)) {
    from.path_bits = qp().adapter().fabric().port(qp().port()).PathBitsOf(request.destination_lid);
  }
  if (request.grh) from.grh = {.gid = request.source_gid};
  const Syndrome syndrome = TakeSend(request, 0, {{.from = from}});
  if (syndrome == Syndrome::kNotReady) return RecordLoss(request, "no receive is posted");
  if (syndrome == Syndrome::kAck) return;
  qp().Fail(syndrome == Syndrome::kInvalidRequest ? "receive too short" : "receive failed");
}

}  // namespace weft::hca_model
