// Sends the messages of a UC or UD QP, one after another. Each is complete once it has left.
#pragma once

#include <cstdint>
#include <optional>

#include "hca_model/transport/send_queue.h"

namespace weft::hca_model {

class UnreliableSender final : public SendQueue {
 public:
  using SendQueue::SendQueue;

  void Resume() override;
  bool drained() const override { return !begun_; }

 private:
  bool HasRoomFor(const SendWork& /*work*/) const override { return true; }
  void FlushBegun() override;
  void SendFrom(uint32_t offset);
  void Complete(ibv_wc_status status);

  std::optional<SendWork> begun_;
  uint64_t packets_sent_ = 0;
  Handle transmission_;
};

}  // namespace weft::hca_model
