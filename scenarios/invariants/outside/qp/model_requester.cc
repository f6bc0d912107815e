// What the model sends, when it sends it again, and when its requests complete.
#include <algorithm>
#include <array>
#include <utility>

#include "scenarios/invariants/outside/qp/model.h"

namespace weft::scenarios {
namespace {

// The codes of min_rnr_timer, as ibv_modify_qp(3) lists them, in units of 10 us.
constexpr std::array<int, 32> kRnrWaits = {65536, 1,    2,    3,     4,     6,     8,     12,
                                           16,    24,   32,   48,    64,    96,    128,   192,
                                           256,   384,  512,  768,   1024,  1536,  2048,  3072,
                                           4096,  6144, 8192, 12288, 16384, 24576, 32768, 49152};

}  // namespace

void QpModel::CatchUpWithTimers() {
  if (rnr_due_ && *rnr_due_ < now()) {
    rnr_due_.reset();
    GoBack();
    Check(rules_.timers_, !NextPackets(), "still waits, though its peer's RNR time is over");
  }
  if (!ack_due_ || *ack_due_ >= now()) return;
  // The timer starts again for as long as the response to a read keeps arriving.
  if (!Check(rules_.timers_, AwaitsRead() && attributes_.timeout != 0,
             "still waits for an ACK, though its timeout is over")) {
    return;
  }
  const Duration timeout = IbTimeout(attributes_.timeout);
  *ack_due_ += ((now() - *ack_due_ - Duration(1)) / timeout + 1) * timeout;
}

bool QpModel::AwaitsRead() const {
  for (const Work& work : works_) {
    if (work.first >= ever_sent_) break;
    if (work.is_read()) return true;
  }
  return false;
}

std::optional<QpModel::Packets> QpModel::NextPackets() const {
  if (leaving_ || rnr_due_ || (is_probing_ && next_ > acknowledged_)) return std::nullopt;
  const auto work = std::ranges::upper_bound(works_, next_, {}, &Work::end);
  if (work == works_.end()) return std::nullopt;
  if (work->first >= ever_sent_) {
    if (work->end - acknowledged_ > (kPsnMask + 1) / 2) return std::nullopt;
    const int64_t reads =
        work->is_read() ? std::ranges::count_if(works_.begin(), work, &Work::is_read) : 0;
    if (reads != 0 && reads >= attributes_.max_rd_atomic) return std::nullopt;
  }
  return Packets{&*work, next_, is_probing_ && !work->is_read() ? 1 : work->end - next_};
}

void QpModel::CheckRequest(PortNumber port, const Burst& burst) {
  if (std::exchange(rules_.ack_timer_has_fired_, false)) TimeOut();
  if (rnr_due_ &&
      Check(rules_.timers_, rnr_due_ == now(), "sends before its peer's RNR time is over")) {
    rnr_due_.reset();
    GoBack();
  }
  const std::optional<Packets> due = NextPackets();
  if (!Check(rules_.sends_, due.has_value(), "sends a request that is not due")) return;
  const mad::SendRequest& request = due->work->request;
  CheckHeaders(port, burst, request.to);
  const uint64_t offset = (due->first - due->work->first) * mtu();
  const uint64_t rest = request.length - offset;
  Check(rules_.sends_, burst.psn.value() == ((attributes_.sq_psn + due->first) & kPsnMask),
        "sends a request with another PSN than is due");
  if (due->work->is_read()) {
    Check(rules_.sends_,
          burst.kind == Burst::Kind::kReadRequest && burst.message_length == rest &&
              burst.length == 0,
          "does not ask for just the rest of a read");
  } else {
    const Burst::Kind kind = request.to                      ? Burst::Kind::kDatagram
                             : request.opcode == IBV_WR_SEND ? Burst::Kind::kSend
                                                             : Burst::Kind::kWrite;
    Check(rules_.sends_,
          burst.kind == kind && burst.message_length == request.length && burst.offset == offset &&
              burst.length == std::min(rest, due->count * mtu()) &&
              (burst.message ? *burst.message == request.payload : request.payload.empty()),
          "sends other bytes than are due");
  }
  if (request.to) {
    const bool wants_own = request.to->q_key.value() >= 0x8000'0000;
    Check(rules_.sends_, burst.q_key == (wants_own ? QKey(attributes_.qkey) : request.to->q_key),
          "sends a datagram with another Q_Key than was asked for");
  }
  leaving_ = due;
  is_read_leaving_ = due->work->is_read();
  ever_sent_ = std::max(ever_sent_, due->first + due->count);
}

void QpModel::OnRequestLeft(uint32_t packets) {
  const std::optional<Packets> left = std::exchange(leaving_, std::nullopt);
  if (!Check(rules_.sends_, left.has_value(), "goes on sending what it has given up")) return;
  if (is_datagram()) {
    acknowledged_ = ++next_;
    CompleteOldest(IBV_WC_SUCCESS);
    return RefuseLongDatagram();
  }
  next_ = std::max(acknowledged_, left->first + (is_read_leaving_ ? left->count : packets));
  StartAckTimer();
}

void QpModel::RefuseLongDatagram() {
  if (!is_datagram() || leaving_ || works_.empty() || works_.front().request.length <= mtu())
    return;
  CompleteOldest(IBV_WC_LOC_LEN_ERR);
  Fail(IBV_QPS_SQE);
}

// The first packet from the oldest unacknowledged one on that has this PSN.
uint64_t QpModel::PacketOf(Psn psn) const {
  return acknowledged_ + ((psn.value() - attributes_.sq_psn - acknowledged_) & kPsnMask);
}

void QpModel::ReceiveAck(const Burst& ack) {
  const uint64_t packet = PacketOf(ack.psn);
  if (packet > ever_sent_) return;
  AcknowledgeUpTo(packet);
  if (acknowledged_ == ever_sent_ || rnr_due_) return;
  if (acknowledged_ < packet || ack.syndrome == Syndrome::kOutOfSequence) {
    if (!is_probing_) Retry();
  } else if (ack.syndrome == Syndrome::kNotReady &&
             (attributes_.rnr_retry == 7 || rnr_retries_used_++ < attributes_.rnr_retry)) {
    next_ = acknowledged_;
    leaving_.reset();
    ack_due_.reset();
    retries_used_ = 0;
    rnr_due_ = now() + kRnrWaits[ack.rnr_timer] * std::chrono::microseconds(10);
  } else if (ack.syndrome != Syndrome::kAck) {
    CompleteOldest(ack.syndrome == Syndrome::kNotReady         ? IBV_WC_RNR_RETRY_EXC_ERR
                   : ack.syndrome == Syndrome::kInvalidRequest ? IBV_WC_REM_INV_REQ_ERR
                   : ack.syndrome == Syndrome::kAccessError    ? IBV_WC_REM_ACCESS_ERR
                                                               : IBV_WC_REM_OP_ERR);
    Fail();
  }
}

void QpModel::ReceiveReadResponse(const Burst& response) {
  if (const uint64_t packet = PacketOf(response.psn); packet < ever_sent_) {
    AcknowledgeUpTo(packet);
    if (acknowledged_ < packet && !is_probing_) return Retry();
  }
  const uint32_t known = (attributes_.sq_psn + acknowledged_ - response.psn.value()) & kPsnMask;
  if (known >= response.packets() || acknowledged_ == ever_sent_) return;
  const Work& work = works_.front();
  const uint64_t end = acknowledged_ + response.packets() - known;
  const uint64_t bytes =
      (acknowledged_ - work.first) * mtu() + response.length - response.PayloadOf(known);
  if (work.is_read() && end <= work.end && bytes <= work.request.length) return Progress(end);
  CompleteOldest(IBV_WC_BAD_RESP_ERR);
  Fail();
}

void QpModel::AcknowledgeUpTo(uint64_t packet) {
  for (const Work& work : works_) {
    if (work.first >= packet) break;
    if (work.is_read()) packet = work.first;
  }
  if (packet > acknowledged_) Progress(packet);
}

void QpModel::Progress(uint64_t packet) {
  acknowledged_ = packet;
  next_ = std::max(next_, packet);
  while (!works_.empty() && works_.front().end <= packet) CompleteOldest(IBV_WC_SUCCESS);
  retries_used_ = rnr_retries_used_ = 0;
  is_probing_ = false;
  ack_due_.reset();
  StartAckTimer();
}

void QpModel::StartAckTimer() {
  if (!ack_due_ && next_ > acknowledged_ && attributes_.timeout != 0) {
    ack_due_ = now() + IbTimeout(attributes_.timeout);
  }
}

// A failure's "not yet due" comes from these.
void QpModel::OnWaiting(const mad::Waiting& said) {
  // A NAK that acknowledges some packets begins a wait, and at once ends it.
  if (!ack_due_) return;
  const Duration timeout = IbTimeout(attributes_.timeout);
  const int tries_left = attributes_.retry_cnt + 1 - retries_used_;
  Check(rules_.timers_,
        said.left == tries_left * timeout && std::cmp_equal(said.missed, retries_used_) &&
            said.limit == attributes_.retry_cnt + 1U &&
            said.next_attempt == (tries_left > 1 ? timeout : Duration()),
        "tells of another wait than the one that it has begun");
}

void QpModel::TimeOut() {
  if (!Check(rules_.timers_, ack_due_ == now(), "times out before its ACK timeout is over")) return;
  Check(
      rules_.timers_,
      !AwaitsRead() || !rules_.world_.fabric().data_plane().IsReadResponseArriving(node_, number_),
      "times out while the response to its read is arriving");
  Retry();
}

void QpModel::Retry() {
  if (retries_used_++ < attributes_.retry_cnt || Migrate()) return GoBack();
  CompleteOldest(IBV_WC_RETRY_EXC_ERR);
  Fail();
}

void QpModel::GoBack() {
  next_ = acknowledged_;
  is_probing_ = acknowledged_ < ever_sent_;
  leaving_.reset();
  ack_due_.reset();
}

void QpModel::CompleteOldest(ibv_wc_status status) {
  const mad::SendRequest& request = works_.front().request;
  const ibv_wc_opcode opcode = request.opcode == IBV_WR_SEND ? IBV_WC_SEND
                               : works_.front().is_read()    ? IBV_WC_RDMA_READ
                                                             : IBV_WC_RDMA_WRITE;
  Complete({request.id, status, opcode, status == IBV_WC_SUCCESS ? request.length : 0});
  works_.pop_front();
}

}  // namespace weft::scenarios
