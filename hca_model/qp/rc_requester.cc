#include "hca_model/qp/rc_requester.h"

#include <algorithm>
#include <utility>

#include "hca_model/qp/psn.h"
#include "hca_model/qp/qp_names.h"
#include "hca_model/qp/qp_rules.h"

namespace weft::hca_model {

using fabric::Burst;

void RcRequester::Post(mad::SendRequest request) {
  Work work{.payload = TakePayload(request), .first = posted_};
  posted_ += Burst::PacketsFor(request.length, qp_.mtu());
  work.end = posted_;
  work.request = std::move(request);
  works_.push_back(std::move(work));
  SendNext();
}

const RcRequester::Work* RcRequester::NextWork() const {
  const auto work =
      std::find_if(works_.begin(), works_.end(), [this](const Work& w) { return w.end > next_; });
  if (work == works_.end() || work->end - acknowledged_ > kPsnWindow) return nullptr;
  if (qp_.state() != IBV_QPS_RTS && work->first >= begun_) return nullptr;
  if (!work->is_read()) return &*work;
  const auto reads = std::count_if(works_.begin(), work, [](const Work& w) { return w.is_read(); });
  return reads == 0 || reads < qp_.attributes().max_rd_atomic ? &*work : nullptr;
}

void RcRequester::SendNext() {
  if (transmission_.held() || rnr_timer_.held() || (probing_ && next_ > acknowledged_)) return;
  const Work* work = NextWork();
  if (work == nullptr) return;
  const bool is_read = work->is_read();
  const uint64_t packets = probing_ && !is_read ? 1 : work->end - next_;
  begun_ = std::max(begun_, next_ + packets);
  transmission_ = qp_.adapter().data_plane().Send(
      qp_.port(), BurstOf(*work, packets), [this, first = next_, packets, is_read](uint32_t left) {
        transmission_.Release();
        next_ = std::max(acknowledged_, first + (is_read ? packets : left));
        StartTimerIfWaiting();
        SendNext();
      });
}

Burst RcRequester::BurstOf(const Work& work, uint64_t packets) const {
  const mad::SendRequest& request = work.request;
  Burst burst =
      qp_.NewBurst(request.opcode == IBV_WR_SEND ? Burst::Kind::kSend : Burst::Kind::kWrite);
  const auto done = static_cast<uint32_t>((next_ - work.first) * burst.mtu);
  burst.psn = PsnOf(next_);
  burst.remote = request.remote;
  if (work.is_read()) {  // A read that is repeated asks only for the rest.
    burst.kind = Burst::Kind::kReadRequest;
    burst.message_length = request.length - done;
    if (burst.remote) burst.remote->address += done;
    return burst;
  }
  burst.message_length = request.length;
  burst.message = work.payload;
  burst.offset = done;
  burst.length =
      static_cast<uint32_t>(std::min<uint64_t>(packets * burst.mtu, request.length - done));
  return burst;
}

Psn RcRequester::PsnOf(uint64_t packet) const {
  return PsnAfter(Psn(qp_.attributes().sq_psn), packet);
}

void RcRequester::OnResponse(const Burst& burst) {
  burst.kind == Burst::Kind::kAck ? OnAck(burst) : OnReadResponse(burst);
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
  }
}

void RcRequester::OnReadResponse(const Burst& response) {
  const uint64_t packet = acknowledged_ + PsnDistance(PsnOf(acknowledged_), response.psn);
  if (packet < begun_) {
    AcknowledgeUpTo(packet, response);
    if (acknowledged_ < packet && !probing_) return Retry();  // What came before it is lost.
  }
  const uint32_t known = PsnDistance(response.psn, PsnOf(acknowledged_));
  if (known >= response.packets() || acknowledged_ == begun_) return;

  Work& work = works_.front();
  const uint32_t fresh_bytes = response.length - response.PayloadOf(known);
  const uint64_t place = (acknowledged_ - work.first) * qp_.mtu();
  const uint64_t end = acknowledged_ + response.packets() - known;
  if (!work.is_read() || end > work.end || place + fresh_bytes > work.request.length) {
    return FailOldest(IBV_WC_BAD_RESP_ERR);
  }
  if (response.message) {
    work.bytes_read.resize(work.request.length);
    std::copy_n(response.message->data() + response.offset + response.PayloadOf(known), fresh_bytes,
                work.bytes_read.data() + place);
  }
  NoteProgress(end, response);
}

void RcRequester::AcknowledgeUpTo(uint64_t packet, const Burst& evidence) {
  for (const Work& work : works_) {
    if (work.first >= packet) break;
    if (work.is_read()) packet = work.first;
  }
  if (packet > acknowledged_) NoteProgress(packet, evidence);
}

void RcRequester::NoteProgress(uint64_t packet, const Burst& evidence) {
  qp_.CheckOrigin(evidence);
  acknowledged_ = packet;
  next_ = std::max(next_, packet);
  probing_ = false;
  retries_used_ = rnr_retries_used_ = 0;
  while (!works_.empty() && works_.front().end <= packet) CompleteOldest(IBV_WC_SUCCESS);
  ack_timer_.Release();
  StartTimerIfWaiting();
  qp_.CheckDrained();
}

void RcRequester::OnNotReady(uint8_t rnr_timer) {
  constexpr uint8_t kWithoutEnd = 7;
  const uint8_t allowed = qp_.attributes().rnr_retry;
  if (allowed != kWithoutEnd && rnr_retries_used_++ >= allowed) {
    return FailOldest(IBV_WC_RNR_RETRY_EXC_ERR);
  }
  retries_used_ = 0;  // The path works.
  transmission_.Release();
  ack_timer_.Release();
  next_ = acknowledged_;
  rnr_timer_ = qp_.adapter().After(RnrDelay(rnr_timer), [this] {
    rnr_timer_.Release();
    GoBack();
  });
}

// A real responder acknowledges a long message as it goes, so only what has wholly left is timed.
void RcRequester::StartTimerIfWaiting() {
  const uint8_t timeout = qp_.attributes().timeout;  // 0 means never.
  if (ack_timer_.held() || acknowledged_ == next_ || timeout == 0) return;
  ack_timer_ = qp_.adapter().After(IbTimeout(timeout), [this] { OnTimeout(); });
}

void RcRequester::OnTimeout() {
  ack_timer_.Release();
  Adapter& adapter = qp_.adapter();
  if (std::any_of(works_.begin(), works_.end(), [](const Work& w) { return w.is_read(); }) &&
      adapter.data_plane().IsReadResponseArriving(adapter.node(), qp_.number())) {
    return StartTimerIfWaiting();
  }
  adapter.fabric().Emit(adapter.node(), mad::TimerFired{"RC ACK timeout"});
  Retry();
}

void RcRequester::Retry() {
  if (retries_used_ < qp_.attributes().retry_cnt) {
    ++retries_used_;
  } else if (!qp_.Migrate()) {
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
  mad::Completion completion = CompletionOf(works_.front().request, status);
  if (status == IBV_WC_SUCCESS) completion.payload = std::move(works_.front().bytes_read);
  works_.pop_front();
  qp_.Notify(std::move(completion));
}

void RcRequester::FailOldest(ibv_wc_status status) {
  CompleteOldest(status);
  qp_.Fail(CompletionStatusNames()[status]);
}

void RcRequester::Flush() {
  transmission_.Release();
  ack_timer_.Release();
  rnr_timer_.Release();
  while (!works_.empty()) CompleteOldest(IBV_WC_WR_FLUSH_ERR);
}

}  // namespace weft::hca_model
