#include "hca_model/transport/send_queue.h"

#include <algorithm>
#include <utility>

#include "hca_model/qp/qp_names.h"

namespace weft::hca_model {
namespace {

using fabric::Burst;

bool Offers(ibv_qp_type type, ibv_wr_opcode opcode) {
  switch (opcode) {
    case IBV_WR_SEND:
    case IBV_WR_SEND_WITH_IMM:
      return true;
    case IBV_WR_RDMA_WRITE:
    case IBV_WR_RDMA_WRITE_WITH_IMM:
    case IBV_WR_BIND_MW:
    case IBV_WR_LOCAL_INV:
    case IBV_WR_SEND_WITH_INV:
      return type != IBV_QPT_UD;
    case IBV_WR_RDMA_READ:
    case IBV_WR_ATOMIC_CMP_AND_SWP:
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
      return type == IBV_QPT_RC;
    default:
      return false;
  }
}

Burst::Kind BurstKindOf(ibv_wr_opcode opcode) {
  switch (opcode) {
    case IBV_WR_RDMA_WRITE:
    case IBV_WR_RDMA_WRITE_WITH_IMM:
      return Burst::Kind::kWrite;
    case IBV_WR_RDMA_READ:
      return Burst::Kind::kReadRequest;
    case IBV_WR_ATOMIC_CMP_AND_SWP:
      return Burst::Kind::kCompareSwap;
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
      return Burst::Kind::kFetchAdd;
    default:
      return Burst::Kind::kSend;
  }
}

}  // namespace

void SendQueue::Post(SendWork work) {
  waiting_.push_back(std::move(work));
  Resume();
}

void SendQueue::Flush() {
  FlushBegun();
  for (; !waiting_.empty(); waiting_.pop_front()) {
    qp_.CompleteSend(waiting_.front(), IBV_WC_WR_FLUSH_ERR);
  }
}

std::optional<SendWork> SendQueue::Begin() {
  while (qp_.state() == IBV_QPS_RTS && !waiting_.empty() && HasRoomFor(waiting_.front())) {
    SendWork& next = waiting_.front();
    if (next.defect == IBV_WC_SUCCESS) next.defect = Prepare(next);
    const bool ends_here = next.is_local() || next.defect != IBV_WC_SUCCESS;
    if (ends_here && !drained()) break;
    SendWork work = std::move(next);
    waiting_.pop_front();
    if (!ends_here) return work;

    const ibv_wc_status status = work.defect != IBV_WC_SUCCESS ? work.defect : RunLocal(work);
    qp_.CompleteSend(work, status);
    if (status == IBV_WC_SUCCESS) continue;
    qp_.Fail(CompletionStatusNames()[status], qp_.type() == IBV_QPT_RC ? IBV_QPS_ERR : IBV_QPS_SQE);
  }
  return std::nullopt;
}

ibv_wc_status SendQueue::Prepare(SendWork& work) const {
  if (!Offers(qp_.type(), work.opcode)) return IBV_WC_LOC_QP_OP_ERR;
  if (work.is_local()) return IBV_WC_SUCCESS;
  if (qp_.type() == IBV_QPT_UD) {
    if (!work.to) return IBV_WC_LOC_QP_OP_ERR;
    if (work.length > qp_.mtu()) return IBV_WC_LOC_LEN_ERR;
  }
  if (work.is_atomic()) {
    if (work.length < sizeof(uint64_t)) return IBV_WC_LOC_LEN_ERR;
    work.length = sizeof(uint64_t);
  }
  if (work.buffers.empty()) return IBV_WC_SUCCESS;

  const KeyTable& keys = qp_.adapter().keys();
  const unsigned access = work.awaits_data() ? IBV_ACCESS_LOCAL_WRITE : 0;
  if (!MayAccess(keys, qp_.key_user(), work.buffers, access)) return IBV_WC_LOC_PROT_ERR;
  return ReadPayload(work);
}

ibv_wc_status SendQueue::ReadPayload(SendWork& work) const {
  if (work.buffers.empty() || work.awaits_data()) return IBV_WC_SUCCESS;
  auto bytes = qp_.adapter().NewPayload(work.length);
  if (!bytes) return IBV_WC_GENERAL_ERR;
  if (!Gather(qp_.adapter().keys(), qp_.key_user(), work.buffers, absl::MakeSpan(*bytes))) {
    return IBV_WC_LOC_PROT_ERR;
  }
  work.payload = std::move(bytes);
  return IBV_WC_SUCCESS;
}

ibv_wc_status SendQueue::RunLocal(const SendWork& work) const {
  KeyTable& keys = qp_.adapter().keys();
  const bool done = work.opcode == IBV_WR_BIND_MW
                        ? keys.Bind(work.binding, qp_.key_user())
                        : keys.Invalidate(work.key_to_invalidate, qp_.key_user());
  return done ? IBV_WC_SUCCESS : IBV_WC_MW_BIND_ERR;
}

Burst SendQueue::BurstOf(const SendWork& work, uint32_t offset, uint64_t packets) const {
  Burst burst = work.to ? qp_.NewBurst(Burst::Kind::kDatagram, *work.to)
                        : qp_.NewBurst(BurstKindOf(work.opcode));
  burst.remote = work.remote;
  if (work.is_atomic()) {
    burst.compare = work.compare;
    burst.operand = work.swap_or_add;
    return burst;
  }
  if (work.is_read()) {  // A read that is repeated asks only for the rest.
    burst.message_length = work.length - offset;
    if (burst.remote) burst.remote->address += offset;
    return burst;
  }
  if (work.to) {
    // A request whose Q_Key has its high bit set gets the QP's own.
    burst.q_key = work.to->q_key.value() >> 31 != 0 ? QKey(qp_.attributes().qkey) : work.to->q_key;
  }
  if (work.opcode == IBV_WR_SEND_WITH_IMM || work.opcode == IBV_WR_RDMA_WRITE_WITH_IMM) {
    burst.immediate = work.immediate;
  }
  if (work.opcode == IBV_WR_SEND_WITH_INV) burst.key_to_invalidate = work.key_to_invalidate;
  burst.solicited = (work.flags & IBV_SEND_SOLICITED) != 0;
  burst.message_length = work.length;
  burst.message = work.payload;
  burst.offset = offset;
  burst.length =
      static_cast<uint32_t>(std::min<uint64_t>(packets * burst.mtu, work.length - offset));
  return burst;
}

}  // namespace weft::hca_model
