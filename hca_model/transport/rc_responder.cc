#include "hca_model/transport/rc_responder.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "hca_model/transport/psn.h"

namespace weft::hca_model {

using fabric::Burst;

RcResponder::RcResponder(Qp& qp)
    : Responder(qp), expected_(PsnAfter(Psn(qp.attributes().rq_psn), 0)) {}

void RcResponder::OnRequest(const Burst& request) {
  const uint32_t behind = PsnDistance(request.psn, expected_);
  if (behind < request.packets()) return Take(request, behind);
  if (behind <= kPsnWindow) return OnDuplicate(request);
  RecordLoss(request, "out of sequence");
  if (!nak_sent_) Acknowledge(Syndrome::kOutOfSequence);
}

void RcResponder::Take(const Burst& request, uint32_t known) {
  if (!std::exchange(established_, true)) qp().Raise(IBV_EVENT_COMM_EST);
  nak_sent_ = false;
  const bool continues_message = request.offset + request.PayloadOf(known) == bytes_taken_;
  if (!continues_message || !FitsMtu(request)) return Refuse(Syndrome::kInvalidRequest);

  const Syndrome syndrome = CarryOut(request, known);
  if (syndrome == Syndrome::kNotReady) {
    // Only the last packet of a write needs a receive, for its immediate data.
    if (request.kind == Burst::Kind::kWrite && known + 1 < request.packets()) {
      Burst start = request;
      start.length = request.PayloadOf(request.packets() - 1);
      Take(start, known);
    }
    return Acknowledge(syndrome);
  }
  if (syndrome != Syndrome::kAck) return Refuse(syndrome);
  qp().CheckOrigin(request);
  if (request.kind == Burst::Kind::kReadRequest || request.is_atomic()) {
    expected_ = PsnAfter(request.psn, Burst::PacketsFor(request.message_length, request.mtu));
    return;
  }
  expected_ = PsnAfter(request.psn, request.packets());
  bytes_taken_ = request.ends_message() ? 0 : request.offset + request.length;
  Acknowledge(Syndrome::kAck);
}

void RcResponder::OnDuplicate(const Burst& request) {
  if (request.kind != Burst::Kind::kReadRequest && !request.is_atomic()) {
    return Acknowledge(Syndrome::kAck);
  }
  // The requester has gone back to this request, and will repeat what followed it too.
  while (!answers_.empty() &&
         (answers_.back().kind == Burst::Kind::kAck ||
          PsnDistance(answers_.back().psn, expected_) <= PsnDistance(request.psn, expected_))) {
    answers_.pop_back();
  }
  if (answers_.empty()) transmission_.Release();
  if (request.is_atomic()) {
    const auto done = std::ranges::find(originals_, request.psn, &std::pair<Psn, uint64_t>::first);
    if (done == originals_.end()) return RecordLoss(request, "its result is forgotten");
    return AnswerAtomic(request.psn, done->second);
  }
  if (const Syndrome syndrome = Read(request); syndrome != Syndrome::kAck) Refuse(syndrome);
}

RcResponder::Syndrome RcResponder::CarryOut(const Burst& request, uint32_t known) {
  if (request.kind == Burst::Kind::kSend) return TakeSend(request, known);
  if (request.kind == Burst::Kind::kWrite) return TakeWrite(request, known);
  return request.is_atomic() ? Atomic(request) : Read(request);
}

bool RcResponder::HasRoomForResponse() const {
  const auto has_data = [](const Burst& answer) { return answer.kind != Burst::Kind::kAck; };
  return std::ranges::count_if(answers_, has_data) < qp().attributes().max_dest_rd_atomic;
}

RcResponder::Syndrome RcResponder::Read(const Burst& request) {
  if (!Allows(IBV_ACCESS_REMOTE_READ)) return Syndrome::kAccessError;
  if (request.psn == expected_ && !HasRoomForResponse()) return Syndrome::kInvalidRequest;
  Burst response = qp().NewBurst(Burst::Kind::kReadResponse);
  response.psn = request.psn;
  response.length = response.message_length = request.message_length;
  if (request.remote && request.message_length != 0) {
    const auto source = Target(request, request.message_length, IBV_ACCESS_REMOTE_READ);
    if (!source) return Syndrome::kAccessError;
    auto bytes = qp().adapter().NewPayload(request.message_length);
    if (!bytes || !source->space->Read(source->address, absl::MakeSpan(*bytes))) {
      return Syndrome::kOperationError;
    }
    response.message = std::move(bytes);
  }
  answers_.push_back(std::move(response));
  SendNext();
  return Syndrome::kAck;
}

RcResponder::Syndrome RcResponder::Atomic(const Burst& request) {
  uint64_t value = 0;
  if (!Allows(IBV_ACCESS_REMOTE_ATOMIC) || !request.remote) return Syndrome::kAccessError;
  if (request.remote->address % sizeof(value) != 0 || !HasRoomForResponse()) {
    return Syndrome::kInvalidRequest;
  }
  const auto target = Target(request, sizeof(value), IBV_ACCESS_REMOTE_ATOMIC);
  if (!target) return Syndrome::kAccessError;
  const absl::Span<uint8_t> bytes(reinterpret_cast<uint8_t*>(&value), sizeof(value));
  if (!target->space->Read(target->address, bytes)) return Syndrome::kOperationError;

  const uint64_t original = value;
  const bool adds = request.kind == Burst::Kind::kFetchAdd;
  if (adds || original == request.compare) {
    value = adds ? original + request.operand : request.operand;
    target->space->Write(target->address, bytes);
  }
  std::erase_if(originals_, [&](const auto& old) { return old.first == request.psn; });
  if (originals_.size() == Adapter::kLimits.max_responder_resources) {
    originals_.erase(originals_.begin());
  }
  originals_.emplace_back(request.psn, original);
  AnswerAtomic(request.psn, original);
  return Syndrome::kAck;
}

void RcResponder::AnswerAtomic(Psn psn, uint64_t original) {
  Burst response = qp().NewBurst(Burst::Kind::kAtomicResponse);
  response.psn = psn;
  response.operand = original;
  answers_.push_back(std::move(response));
  SendNext();
}

Burst RcResponder::NewAck(Syndrome syndrome) const {
  Burst ack = qp().NewBurst(Burst::Kind::kAck);
  ack.psn = expected_;
  ack.syndrome = syndrome;
  ack.rnr_timer = qp().attributes().min_rnr_timer;
  return ack;
}

void RcResponder::Acknowledge(Syndrome syndrome) {
  if (syndrome != Syndrome::kAck) nak_sent_ = true;
  if (!answers_.empty() && answers_.back().kind == Burst::Kind::kAck) answers_.pop_back();
  answers_.push_back(NewAck(syndrome));
  SendNext();
}

void RcResponder::Refuse(Syndrome syndrome) {
  qp().adapter().data_plane().SendAndForget(qp().port(), NewAck(syndrome));
  if (syndrome == Syndrome::kOperationError) {
    qp().Raise(IBV_EVENT_QP_FATAL);
    return qp().Fail("memory error");
  }
  const bool is_access = syndrome == Syndrome::kAccessError;
  qp().Raise(is_access ? IBV_EVENT_QP_ACCESS_ERR : IBV_EVENT_QP_REQ_ERR);
  qp().Fail(is_access ? "access violation" : "invalid request");
}

void RcResponder::SendNext() {
  fabric::DataPlane& data_plane = qp().adapter().data_plane();
  // The QP may have migrated or been armed while an answer waited its turn.
  const auto addressed = [&](Burst answer) {
    const Burst fresh = qp().NewBurst(answer.kind);
    answer.source_lid = fresh.source_lid;
    answer.destination_lid = fresh.destination_lid;
    answer.sl = fresh.sl;
    answer.grh = fresh.grh;
    answer.source_gid = fresh.source_gid;
    answer.p_key = fresh.p_key;
    answer.migrated = fresh.migrated;
    return answer;
  };
  while (!answers_.empty() && answers_.front().kind == Burst::Kind::kAck) {
    data_plane.SendAndForget(qp().port(), addressed(std::move(answers_.front())));
    answers_.pop_front();
  }
  if (answers_.empty() || transmission_.held()) return;
  transmission_ = data_plane.Send(qp().port(), addressed(answers_.front()), [this](uint32_t left) {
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
