#include "hca_model/transport/rc_requester.h"

#include <algorithm>
#include <utility>

#include "hca_model/qp/qp_names.h"
#include "hca_model/qp/qp_rules.h"
#include "hca_model/transport/psn.h"

namespace weft::hca_model {
namespace {

// Bounds the memory that a long queue to a silent peer takes.
constexpr uint64_t kMostBytesHeld = uint64_t{64} << 20;

uint64_t BytesHeldBy(const SendWork& work) {
  return work.buffers.empty() || work.awaits_data() ? 0 : work.length;
}

}  // namespace

using fabric::Burst;

bool RcRequester::HasRoomFor(const SendWork& work) const {
  if (bytes_held_ >= kMostBytesHeld ||
      numbered_ + Burst::PacketsFor(work.length, qp().mtu()) - acknowledged_ > kPsnWindow) {
    return false;
  }
  if (awaiting_data_ == 0) return true;
  if ((work.flags & IBV_SEND_FENCE) != 0) return false;
  return !work.awaits_data() || awaiting_data_ < qp().attributes().max_rd_atomic;
}

RcRequester::Work* RcRequester::NextWork() {
  const auto begun = std::ranges::upper_bound(works_, next_, {}, &Work::end);
  if (begun != works_.end()) return &*begun;
  std::optional<SendWork> request = Begin();
  if (!request) return nullptr;
  const uint64_t first = numbered_;
  numbered_ += Burst::PacketsFor(request->length, qp().mtu());
  awaiting_data_ += request->awaits_data() ? 1 : 0;
  bytes_held_ += BytesHeldBy(*request);
  works_.push_back({*std::move(request), first, numbered_});
  return &works_.back();
}

void RcRequester::SendNext() {
  if (transmission_.held() || rnr_timer_.held() || (probing_ && next_ > acknowledged_)) return;
  Work* work = NextWork();
  if (work == nullptr) return;
  // An adapter keeps no copy, so a buffer that was reused too soon goes out as it is now.
  if (next_ < begun_) ReadPayload(work->request);
  const bool awaits_data = work->request.awaits_data();
  const uint64_t packets = probing_ && !awaits_data ? 1 : work->end - next_;
  begun_ = std::max(begun_, next_ + packets);
  Burst burst =
      BurstOf(work->request, static_cast<uint32_t>((next_ - work->first) * qp().mtu()), packets);
  burst.psn = PsnOf(next_);
  transmission_ = qp().adapter().data_plane().Send(
      qp().port(), std::move(burst), [this, first = next_, packets, awaits_data](uint32_t left) {
        transmission_.Release();
        next_ = std::max(acknowledged_, first + (awaits_data ? packets : left));
        StartTimerIfWaiting();
        SendNext();
      });
}

Psn RcRequester::PsnOf(uint64_t packet) const {
  return PsnAfter(Psn(qp().attributes().sq_psn), packet);
}

void RcRequester::OnResponse(const Burst& burst) {
  burst.kind == Burst::Kind::kAck ? OnAck(burst) : OnDataResponse(burst);
  SendNext();
}

void RcRequester::OnAck(const Burst& ack) {
  const uint64_t packet = acknowledged_ + PsnDistance(PsnOf(acknowledged_), ack.psn);
  if (packet > begun_) return;  // It is about packets long acknowledged, or never sent.
  AcknowledgeUpTo(packet, ack);
  if (acknowledged_ == begun_ || rnr_timer_.held()) return;

  const bool read_response_lost = acknowledged_ < packet;
  if (read_response_lost || ack.syndrome == Burst::Syndrome::kOutOfSequence) {
    if (!probing_) Retry();
  } else if (ack.syndrome == Burst::Syndrome::kNotReady) {
    OnNotReady(ack.rnr_timer);
  } else if (ack.syndrome == Burst::Syndrome::kInvalidRequest) {
    FailOldest(IBV_WC_REM_INV_REQ_ERR);
  } else if (ack.syndrome == Burst::Syndrome::kAccessError) {
    FailOldest(IBV_WC_REM_ACCESS_ERR);
  } else if (ack.syndrome == Burst::Syndrome::kOperationError) {
    FailOldest(IBV_WC_REM_OP_ERR);
  }
}

void RcRequester::OnDataResponse(const Burst& response) {
  const uint64_t packet = acknowledged_ + PsnDistance(PsnOf(acknowledged_), response.psn);
  if (packet < begun_) {
    AcknowledgeUpTo(packet, response);
    if (acknowledged_ < packet && !probing_) return Retry();  // What came before it is lost.
  }
  const uint32_t known = PsnDistance(response.psn, PsnOf(acknowledged_));
  if (known >= response.packets() || acknowledged_ == begun_) return;

  Work& work = works_.front();
  const uint32_t fresh_bytes = response.length - response.PayloadOf(known);
  const uint64_t place = (acknowledged_ - work.first) * qp().mtu();
  const uint64_t end = acknowledged_ + response.packets() - known;
  const bool is_atomic = response.kind == Burst::Kind::kAtomicResponse;
  if (!(is_atomic ? work.request.is_atomic() : work.request.is_read()) || end > work.end ||
      place + fresh_bytes > work.request.length) {
    return FailOldest(IBV_WC_BAD_RESP_ERR);
  }
  absl::Span<const uint8_t> bytes;
  if (is_atomic) {
    bytes = {reinterpret_cast<const uint8_t*>(&response.operand), sizeof(response.operand)};
  } else if (response.message) {
    bytes = {response.message->data() + response.offset + response.PayloadOf(known), fresh_bytes};
  }
  if (!bytes.empty() && !Place(work, place, bytes)) return FailOldest(IBV_WC_LOC_PROT_ERR);
  NoteProgress(end, response);
}

bool RcRequester::Place(Work& work, uint64_t offset, absl::Span<const uint8_t> bytes) const {
  if (!work.request.buffers.empty()) {
    return Scatter(qp().adapter().keys(), qp().key_user(), work.request.buffers, offset, bytes);
  }
  work.bytes_read.resize(work.request.length);
  std::ranges::copy(bytes, work.bytes_read.data() + offset);
  return true;
}

void RcRequester::AcknowledgeUpTo(uint64_t packet, const Burst& evidence) {
  for (const Work& work : works_) {
    if (work.first >= packet) break;
    if (work.request.awaits_data()) packet = work.first;
  }
  if (packet > acknowledged_) NoteProgress(packet, evidence);
}

void RcRequester::NoteProgress(uint64_t packet, const Burst& evidence) {
  qp().CheckOrigin(evidence);
  acknowledged_ = packet;
  next_ = std::max(next_, packet);
  probing_ = false;
  retries_used_ = rnr_retries_used_ = 0;
  while (!works_.empty() && works_.front().end <= packet) CompleteOldest(IBV_WC_SUCCESS);
  ack_timer_.Release();
  StartTimerIfWaiting();
  qp().CheckDrained();
}

void RcRequester::OnNotReady(uint8_t rnr_timer) {
  constexpr uint8_t kWithoutEnd = 7;
  const uint8_t allowed = qp().attributes().rnr_retry;
  if (allowed != kWithoutEnd && rnr_retries_used_++ >= allowed) {
    return FailOldest(IBV_WC_RNR_RETRY_EXC_ERR);
  }
  retries_used_ = 0;  // The path works.
  transmission_.Release();
  ack_timer_.Release();
  next_ = acknowledged_;
  rnr_timer_ = qp().adapter().After(RnrDelay(rnr_timer), [this] {
    rnr_timer_.Release();
    GoBack();
  });
}

// A real responder acknowledges a long message as it goes, so only what has wholly left is timed.
void RcRequester::StartTimerIfWaiting() {
  const uint8_t timeout = qp().attributes().timeout;  // 0 means never.
  if (ack_timer_.held() || acknowledged_ == next_ || timeout == 0) return;
  ack_timer_ = qp().adapter().After(IbTimeout(timeout), [this] { OnTimeout(); });
  qp().owner().OnAwaitingAck(retries_used_);
}

void RcRequester::OnTimeout() {
  ack_timer_.Release();
  Adapter& adapter = qp().adapter();
  if (awaiting_data_ != 0 &&
      adapter.data_plane().IsReadResponseArriving(adapter.node(), qp().number())) {
    return StartTimerIfWaiting();
  }
  adapter.fabric().Emit(adapter.node(), mad::TimerFired{"RC ACK timeout"});
  Retry();
}

void RcRequester::Retry() {
  if (retries_used_ < qp().attributes().retry_cnt) {
    ++retries_used_;
  } else if (!qp().Migrate()) {
    return FailOldest(IBV_WC_RETRY_EXC_ERR);
  }
  GoBack();
}

void RcRequester::GoBack() {
  transmission_.Release();
  ack_timer_.Release();
  next_ = acknowledged_;
  probing_ = acknowledged_ < begun_;
  SendNext();
}

void RcRequester::CompleteOldest(ibv_wc_status status) {
  Work& work = works_.front();
  awaiting_data_ -= work.request.awaits_data() ? 1 : 0;
  bytes_held_ -= BytesHeldBy(work.request);
  qp().CompleteSend(work.request, status, std::move(work.bytes_read));
  works_.pop_front();
}

void RcRequester::FailOldest(ibv_wc_status status) {
  CompleteOldest(status);
  qp().Fail(CompletionStatusNames()[status]);
}

void RcRequester::FlushBegun() {
  transmission_.Release();
  ack_timer_.Release();
  rnr_timer_.Release();
  while (!works_.empty()) CompleteOldest(IBV_WC_WR_FLUSH_ERR);
}

}  // namespace weft::hca_model
