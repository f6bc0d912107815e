#include "hca_model/qp/rc_responder.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "hca_model/qp/psn.h"

namespace weft::hca_model {

using fabric::Burst;

RcResponder::RcResponder(Qp& qp) : qp_(qp), expected_(PsnAfter(Psn(qp.attributes().rq_psn), 0)) {}

void RcResponder::OnRequest(const Burst& request) {
  const uint32_t behind = PsnDistance(request.psn, expected_);
  if (behind < request.packets()) return Take(request, behind);
  if (behind <= kPsnWindow) return OnDuplicate(request);
  qp_.adapter().data_plane().RecordLoss(qp_.adapter().node(), request, "out of sequence");
  if (!nak_sent_) Acknowledge(Syndrome::kOutOfSequence);
}

void RcResponder::Take(const Burst& request, uint32_t known) {
  if (!std::exchange(established_, true)) qp_.Notify(IBV_EVENT_COMM_EST);
  nak_sent_ = false;
  const bool continues_message = request.offset + request.PayloadOf(known) == bytes_taken_;
  const bool fits_mtu =
      request.mtu == qp_.mtu() || request.message_length <= std::min(request.mtu, qp_.mtu());
  if (!continues_message || !fits_mtu) return Refuse(Syndrome::kInvalidRequest);

  const bool is_read = request.kind == Burst::Kind::kReadRequest;
  const Syndrome syndrome = is_read                              ? Read(request)
                            : request.kind == Burst::Kind::kSend ? Receive(request)
                                                                 : Write(request, known);
  if (syndrome == Syndrome::kNotReady) return Acknowledge(syndrome);
  if (syndrome != Syndrome::kAck) return Refuse(syndrome);
  qp_.CheckOrigin(request);
  if (is_read) {
    expected_ = PsnAfter(request.psn, Burst::PacketsFor(request.message_length, request.mtu));
    return;
  }
  expected_ = PsnAfter(request.psn, request.packets());
  bytes_taken_ = request.ends_message() ? 0 : request.offset + request.length;
  Acknowledge(Syndrome::kAck);
}

void RcResponder::OnDuplicate(const Burst& request) {
  if (request.kind != Burst::Kind::kReadRequest) return Acknowledge(Syndrome::kAck);
  // The requester has gone back to this read, and will repeat what followed it too.
  while (!answers_.empty() &&
         (answers_.back().kind == Burst::Kind::kAck ||
          PsnDistance(answers_.back().psn, expected_) <= PsnDistance(request.psn, expected_))) {
    answers_.pop_back();
  }
  if (answers_.empty()) transmission_.Release();
  if (const Syndrome syndrome = Read(request); syndrome != Syndrome::kAck) Refuse(syndrome);
}

RcResponder::Syndrome RcResponder::Receive(const Burst& request) {
  const mad::ReceiveRequest* receive = qp_.next_receive();
  if (receive == nullptr) return Syndrome::kNotReady;
  if (request.message_length > receive->length) {
    qp_.CompleteReceive({.status = IBV_WC_LOC_LEN_ERR});
    return Syndrome::kInvalidRequest;
  }
  if (request.ends_message()) {
    mad::Completion completion{.length = request.message_length};
    if (request.message) completion.payload = *request.message;
    qp_.CompleteReceive(std::move(completion));
  }
  return Syndrome::kAck;
}

RcResponder::Syndrome RcResponder::Write(const Burst& request, uint32_t known) {
  if ((qp_.attributes().qp_access_flags & IBV_ACCESS_REMOTE_WRITE) == 0) {
    return Syndrome::kAccessError;
  }
  if (!request.remote || request.message_length == 0) return Syndrome::kAck;
  const auto memory = qp_.adapter().Memory(*request.remote, request.message_length);
  if (!memory) return Syndrome::kAccessError;
  if (request.message) {
    const uint32_t start = request.offset + request.PayloadOf(known);
    std::copy_n(request.message->data() + start, request.offset + request.length - start,
                memory->data() + start);
  }
  return Syndrome::kAck;
}

RcResponder::Syndrome RcResponder::Read(const Burst& request) {
  if ((qp_.attributes().qp_access_flags & IBV_ACCESS_REMOTE_READ) == 0) {
    return Syndrome::kAccessError;
  }
  const auto is_response = [](const Burst& b) { return b.kind == Burst::Kind::kReadResponse; };
  const bool is_new = request.psn == expected_;
  if (is_new && std::count_if(answers_.begin(), answers_.end(), is_response) >=
                    qp_.attributes().max_dest_rd_atomic) {
    return Syndrome::kInvalidRequest;
  }
  Burst response = qp_.NewBurst(Burst::Kind::kReadResponse);
  response.psn = request.psn;
  response.length = response.message_length = request.message_length;
  if (request.remote && request.message_length != 0) {
    const auto memory = qp_.adapter().Memory(*request.remote, request.message_length);
    if (!memory) return Syndrome::kAccessError;
    response.message = std::make_shared<std::vector<uint8_t>>(memory->begin(), memory->end());
  }
  answers_.push_back(std::move(response));
  SendNext();
  return Syndrome::kAck;
}

Burst RcResponder::NewAck(Syndrome syndrome) const {
  Burst ack = qp_.NewBurst(Burst::Kind::kAck);
  ack.psn = expected_;
  ack.syndrome = syndrome;
  ack.rnr_timer = qp_.attributes().min_rnr_timer;
  return ack;
}

void RcResponder::Acknowledge(Syndrome syndrome) {
  if (syndrome != Syndrome::kAck) nak_sent_ = true;
  if (!answers_.empty() && answers_.back().kind == Burst::Kind::kAck) answers_.pop_back();
  answers_.push_back(NewAck(syndrome));
  SendNext();
}

void RcResponder::Refuse(Syndrome syndrome) {
  qp_.adapter().data_plane().SendAndForget(qp_.port(), NewAck(syndrome));
  const bool is_access = syndrome == Syndrome::kAccessError;
  qp_.Notify(is_access ? IBV_EVENT_QP_ACCESS_ERR : IBV_EVENT_QP_REQ_ERR);
  qp_.Fail(is_access ? "access violation" : "invalid request");
}

void RcResponder::SendNext() {
  fabric::DataPlane& data_plane = qp_.adapter().data_plane();
  while (!answers_.empty() && answers_.front().kind == Burst::Kind::kAck) {
    data_plane.SendAndForget(qp_.port(), std::move(answers_.front()));
    answers_.pop_front();
  }
  if (answers_.empty() || transmission_.held()) return;
  transmission_ = data_plane.Send(qp_.port(), answers_.front(), [this](uint32_t left) {
    transmission_.Release();
    Burst& rest = answers_.front();
    if (left == rest.packets()) {
      answers_.pop_front();
    } else {
      const uint32_t bytes = rest.PayloadOf(left);
      rest.psn = PsnAfter(rest.psn, left);
      rest.offset += bytes;
      rest.length -= bytes;
    }
    SendNext();
  });
}

void RcResponder::Stop() {
  transmission_.Release();
  answers_.clear();
}

}  // namespace weft::hca_model
