// The responder of an RC QP: takes requests in the order of their PSNs, once each, and answers.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>

#include "fabric/data/burst.h"
#include "hca_model/qp/qp.h"

namespace weft::hca_model {

class RcResponder {
 public:
  // `qp` has reached RTR.
  explicit RcResponder(Qp& qp);

  void OnRequest(const fabric::Burst& request);
  // Drops the answers that have not left.
  void Stop();

 private:
  using Syndrome = fabric::Burst::Syndrome;

  // The first `known` packets of `request` are duplicates.
  void Take(const fabric::Burst& request, uint32_t known);
  void OnDuplicate(const fabric::Burst& request);
  // Each returns kAck if it has carried the request out, and otherwise the NAK.
  Syndrome Receive(const fabric::Burst& request);
  Syndrome Write(const fabric::Burst& request, uint32_t known);
  Syndrome Read(const fabric::Burst& request);

  void Acknowledge(Syndrome syndrome);
  // For a NAK that ends the connection.
  void Refuse(Syndrome syndrome);
  fabric::Burst NewAck(Syndrome syndrome) const;
  void SendNext();

  Qp& qp_;
  Psn expected_;
  uint32_t bytes_taken_ = 0;  // Of a message that has begun and not ended.
  bool established_ = false;
  bool nak_sent_ = false;  // Until `expected_` comes, what lies beyond it is dropped in silence.
  // In order. An ACK replaces one before it, and the requester's depth bounds the reads.
  std::deque<fabric::Burst> answers_;
  Handle transmission_;  // Of the first answer, a read response.
};

}  // namespace weft::hca_model
