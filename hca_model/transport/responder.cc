#include "hca_model/transport/responder.h"

#include <algorithm>
#include <utility>

#include "fabric/data/packet_bytes.h"

namespace weft::hca_model {
namespace {

using fabric::Burst;

// The payload past the first `known` packets. REQUIRES: the burst has a message.
absl::Span<const uint8_t> FreshBytes(const Burst& burst, uint32_t known) {
  const uint32_t skipped = burst.PayloadOf(known);
  return {burst.message->data() + burst.offset + skipped, burst.length - skipped};
}

// A datagram's buffers begin with room for a GRH, whether it has one or not.
uint32_t RoomBeforePayload(const Burst& burst) {
  return burst.kind == Burst::Kind::kDatagram ? fabric::kGrhSize : 0;
}

}  // namespace

bool Responder::FitsMtu(const Burst& request) const {
  return request.mtu == qp_.mtu() || request.message_length <= std::min(request.mtu, qp_.mtu());
}

Responder::Syndrome Responder::TakeSend(const Burst& request, uint32_t known,
                                        WorkCompletion completion) {
  const ReceiveWork* receive = qp_.ClaimReceive();
  if (receive == nullptr) return Syndrome::kNotReady;
  const uint32_t length =
      request.message_length + (receive->buffers ? RoomBeforePayload(request) : 0);
  const auto fail = [this](ibv_wc_status status, Syndrome syndrome) {
    qp_.CompleteReceive({{.status = status}});
    return syndrome;
  };
  if (length > receive->length) return fail(IBV_WC_LOC_LEN_ERR, Syndrome::kInvalidRequest);
  if (receive->buffers && !Place(request, known, *receive->buffers)) {
    return fail(IBV_WC_LOC_PROT_ERR, Syndrome::kOperationError);
  }
  if (!request.ends_message()) return Syndrome::kAck;

  if (request.key_to_invalidate &&
      !qp_.adapter().keys().Invalidate(*request.key_to_invalidate, qp_.key_user())) {
    return fail(IBV_WC_LOC_ACCESS_ERR, Syndrome::kAccessError);
  }
  if (!receive->buffers && request.message) completion.payload = *request.message;
  completion.length = length;
  completion.solicited = request.solicited;
  completion.immediate = request.immediate;
  completion.invalidated_key = request.key_to_invalidate;
  qp_.CompleteReceive(std::move(completion));
  return Syndrome::kAck;
}

bool Responder::Place(const Burst& request, uint32_t known, const ScatterList& buffers) const {
  const KeyTable& keys = qp_.adapter().keys();
  const KeyUser user = qp_.receive_key_user();
  if (request.kind == Burst::Kind::kDatagram && request.grh &&
      !Scatter(keys, user, buffers, 0, fabric::GrhOf(request, 0))) {
    return false;
  }
  const uint64_t offset = RoomBeforePayload(request) + request.offset + request.PayloadOf(known);
  return !request.message || Scatter(keys, user, buffers, offset, FreshBytes(request, known));
}

Responder::Syndrome Responder::TakeWrite(const Burst& request, uint32_t known) {
  if (!Allows(IBV_ACCESS_REMOTE_WRITE)) return Syndrome::kAccessError;
  std::optional<Extent> target;
  if (request.remote && request.message_length != 0) {
    target = Target(request, request.message_length, IBV_ACCESS_REMOTE_WRITE);
    if (!target) return Syndrome::kAccessError;
  }
  const bool completes = request.immediate && request.ends_message();
  if (completes && qp_.ClaimReceive() == nullptr) return Syndrome::kNotReady;
  if (target && request.message) {
    target->space->Write(target->address + request.offset + request.PayloadOf(known),
                         FreshBytes(request, known));
  }
  if (completes) {
    qp_.CompleteReceive({{.opcode = IBV_WC_RECV_RDMA_WITH_IMM, .length = request.message_length},
                         qp_.number(),
                         request.solicited,
                         request.immediate});
  }
  return Syndrome::kAck;
}

bool Responder::Allows(ibv_access_flags access) const {
  return (qp_.attributes().qp_access_flags & access) != 0;
}

std::optional<Extent> Responder::Target(const Burst& request, uint64_t length,
                                        ibv_access_flags access) const {
  return qp_.adapter().keys().Find(request.remote->r_key, qp_.key_user(), request.remote->address,
                                   length, access);
}

void Responder::RecordLoss(const Burst& request, absl::string_view reason) const {
  qp_.adapter().data_plane().RecordLoss(qp_.adapter().node(), request, reason);
}

}  // namespace weft::hca_model
