// Sends a UD QP's datagrams, one after another. Each is complete once it has left.
#pragma once

#include <deque>

#include "hca_model/qp/qp.h"
#include "hca_model/qp/send_queue.h"

namespace weft::hca_model {

class UdSender final : public SendQueue {
 public:
  explicit UdSender(Qp& qp) : qp_(qp) {}

  void Post(mad::SendRequest request) override;
  void Resume() override;
  void Flush() override;
  bool drained() const override { return !transmission_.held(); }

 private:
  void CompleteOldest(ibv_wc_status status);

  Qp& qp_;
  std::deque<mad::SendRequest> requests_;
  uint64_t datagrams_sent_ = 0;
  Handle transmission_;
};

}  // namespace weft::hca_model
