// The responder of an RC QP: takes requests in the order of their PSNs, once each, and answers.
#pragma once

#include <cstdint>
#include <deque>
#include <utility>
#include <vector>

#include "hca_model/transport/responder.h"

namespace weft::hca_model {

class RcResponder final : public Responder {
 public:
  explicit RcResponder(Qp& qp);

  void OnRequest(const fabric::Burst& request) override;
  void Stop() override;

 private:
  // The first `known` packets of `request` are duplicates.
  void Take(const fabric::Burst& request, uint32_t known);
  void OnDuplicate(const fabric::Burst& request);
  // Each returns kAck if it has carried the request out, and otherwise the NAK.
  Syndrome CarryOut(const fabric::Burst& request, uint32_t known);
  Syndrome Read(const fabric::Burst& request);
  Syndrome Atomic(const fabric::Burst& request);

  bool HasRoomForResponse() const;
  void AnswerAtomic(Psn psn, uint64_t original);

  void Acknowledge(Syndrome syndrome);
  // For a NAK that ends the connection.
  void Refuse(Syndrome syndrome);
  fabric::Burst NewAck(Syndrome syndrome) const;
  void SendNext();

  Psn expected_;
  uint32_t bytes_taken_ = 0;  // Of a message that has begun and not ended.
  bool established_ = false;
  bool nak_sent_ = false;  // Until `expected_` comes, what lies beyond it is dropped in silence.
  // In order. An ACK replaces one before it, and the requester's depth bounds the reads.
  std::deque<fabric::Burst> answers_;
  Handle transmission_;  // Of the first answer, which is no ACK.
  // What the latest atomics found. One that is repeated is answered from here, not done again.
  std::vector<std::pair<Psn, uint64_t>> originals_;
};

}  // namespace weft::hca_model
