// What the model takes of its peer's requests, and how it answers them.
#include <algorithm>

#include "scenarios/invariants/outside/qp/model.h"

namespace weft::scenarios {

void QpModel::ReceiveRequest(const Burst& request) {
  const uint32_t behind = (expected_psn() - request.psn.value()) & kPsnMask;
  if (behind < request.packets()) return Take(request, behind);
  if (behind <= (kPsnMask + 1) / 2) {
    return request.kind == Burst::Kind::kReadRequest ? RepeatRead(request)
                                                     : Acknowledge(Syndrome::kAck);
  }
  unrecorded_loss_ = request.psn;
  if (!has_sent_nak_) Acknowledge(Syndrome::kOutOfSequence);
}

// The first `known` packets of `request` were taken before.
void QpModel::Take(const Burst& request, uint32_t known) {
  if (!std::exchange(is_established_, true)) Raise("COMM_EST");
  has_sent_nak_ = false;
  const bool fits = request.mtu == mtu() || request.message_length <= std::min(request.mtu, mtu());
  if (!fits || request.offset + request.PayloadOf(known) != bytes_taken_) {
    return Refuse(Syndrome::kInvalidRequest);
  }
  if (request.kind == Burst::Kind::kReadRequest) {
    if ((attributes_.qp_access_flags & IBV_ACCESS_REMOTE_READ) == 0) {
      return Refuse(Syndrome::kAccessError);
    }
    const auto is_read = [](const Answer& answer) { return answer.length.has_value(); };
    if (std::ranges::count_if(answers_, is_read) >= attributes_.max_dest_rd_atomic) {
      return Refuse(Syndrome::kInvalidRequest);
    }
    answers_.push_back({.psn = expected_psn(), .length = request.message_length});
    packets_taken_ += PacketsOf(request.message_length);
    return;
  }
  if (request.kind == Burst::Kind::kSend) {
    const Syndrome syndrome = TakeSend(request, std::nullopt);
    if (syndrome == Syndrome::kNotReady) return Acknowledge(syndrome);
    if (syndrome != Syndrome::kAck) return Refuse(syndrome);
  } else if ((attributes_.qp_access_flags & IBV_ACCESS_REMOTE_WRITE) == 0) {
    return Refuse(Syndrome::kAccessError);
  }
  packets_taken_ += request.packets() - known;
  bytes_taken_ = request.offset + request.length;
  if (bytes_taken_ == request.message_length) bytes_taken_ = 0;
  Acknowledge(Syndrome::kAck);
}

// The requester has gone back to this read, so it needs no answer to anything that followed.
void QpModel::RepeatRead(const Burst& request) {
  const auto age = [&](uint32_t psn) { return (expected_psn() - psn) & kPsnMask; };
  while (!answers_.empty() &&
         (!answers_.back().length || age(answers_.back().psn) <= age(request.psn.value()))) {
    answers_.pop_back();
  }
  if (answers_.empty()) is_responding_ = false;
  if ((attributes_.qp_access_flags & IBV_ACCESS_REMOTE_READ) == 0) {
    return Refuse(Syndrome::kAccessError);
  }
  answers_.push_back({.psn = request.psn.value(), .length = request.message_length});
}

fabric::Burst::Syndrome QpModel::TakeSend(const Burst& request,
                                          const std::optional<mad::Address>& from) {
  if (receives_.empty()) return Syndrome::kNotReady;
  const mad::ReceiveRequest receive = receives_.front();
  if (request.message_length > receive.length) {
    receives_.pop_front();
    Complete({receive.id, IBV_WC_LOC_LEN_ERR, IBV_WC_RECV});
    return Syndrome::kInvalidRequest;
  }
  if (request.offset + request.length == request.message_length) {
    receives_.pop_front();
    Complete({receive.id, IBV_WC_SUCCESS, IBV_WC_RECV, request.message_length,
              request.message ? *request.message : std::vector<uint8_t>(), from});
  }
  return Syndrome::kAck;
}

void QpModel::ReceiveDatagram(const Burst& datagram) {
  mad::Address from{datagram.source_lid, datagram.sender.qpn, datagram.q_key, datagram.sl,
                    attributes_.pkey_index};
  if (!IsMulticast(datagram.destination_lid)) {
    from.path_bits = PortAt(attributes_.port_num).PathBitsOf(datagram.destination_lid);
  }
  if (datagram.grh) from.grh = {.gid = datagram.source_gid};
  const Syndrome syndrome = TakeSend(datagram, from);
  if (syndrome == Syndrome::kNotReady) unrecorded_loss_ = datagram.psn;
  if (syndrome == Syndrome::kInvalidRequest) Fail();
}

// One that has to wait behind a read's response gives way to a later one.
void QpModel::Acknowledge(Syndrome syndrome) {
  has_sent_nak_ |= syndrome != Syndrome::kAck;
  if (!answers_.empty() && !answers_.back().length) answers_.pop_back();
  answers_.push_back({expected_psn(), syndrome});
}

void QpModel::Refuse(Syndrome syndrome) {
  Raise(syndrome == Syndrome::kAccessError ? "QP_ACCESS_ERR" : "QP_REQ_ERR");
  Fail();
  answers_.push_back({expected_psn(), syndrome});
}

void QpModel::CheckAnswer(PortNumber port, const Burst& burst) {
  if (!Check(rules_.answers_, !answers_.empty() && !is_responding_,
             "sends an answer that is not due")) {
    return;
  }
  CheckHeaders(port, burst, std::nullopt);
  const Answer& due = answers_.front();
  Check(rules_.answers_, burst.psn.value() == due.psn, "answers with another PSN than is due");
  if (due.length) {
    is_responding_ = true;
    Check(rules_.answers_, burst.kind == Burst::Kind::kReadResponse && burst.length == *due.length,
          "does not answer a read with the bytes that it asks for");
    return;
  }
  Check(rules_.answers_,
        burst.kind == Burst::Kind::kAck && burst.syndrome == due.syndrome &&
            burst.rnr_timer == attributes_.min_rnr_timer,
        "sends another kind of ACK or NAK than is due");
  answers_.pop_front();
}

void QpModel::OnResponseLeft(uint32_t packets) {
  if (!Check(rules_.answers_, std::exchange(is_responding_, false),
             "goes on with a response that it has given up")) {
    return;
  }
  Answer& rest = answers_.front();
  if (packets == PacketsOf(*rest.length)) return answers_.pop_front();
  rest.psn = (rest.psn + packets) & kPsnMask;
  *rest.length -= packets * mtu();
}

}  // namespace weft::scenarios
