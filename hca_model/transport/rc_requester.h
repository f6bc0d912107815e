// The requester of an RC QP: sends messages, takes their responses, and retries.
//
// Packets are numbered from 0 in the order of their requests; a PSN is such a number, offset and
// wrapped. A read takes a number for each packet of its response.
#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "hca_model/transport/send_queue.h"

namespace weft::hca_model {

class RcRequester final : public SendQueue {
 public:
  using SendQueue::SendQueue;

  void Resume() override { SendNext(); }
  bool drained() const override { return works_.empty(); }
  void OnResponse(const fabric::Burst& burst) override;
  void OnMigrated() override { retries_used_ = 0; }

 private:
  struct Work {
    SendWork request;
    uint64_t first = 0;  // Its packets are those from `first` up to `end`.
    uint64_t end = 0;
    std::vector<uint8_t> bytes_read;
  };

  bool HasRoomFor(const SendWork& work) const override;
  void FlushBegun() override;
  // The work that packet `next_` belongs to, which it begins if need be. Null if that has to wait.
  Work* NextWork();
  void SendNext();
  Psn PsnOf(uint64_t packet) const;

  void OnAck(const fabric::Burst& ack);
  // Of a read or an atomic.
  void OnDataResponse(const fabric::Burst& response);
  bool Place(Work& work, uint64_t offset, absl::Span<const uint8_t> bytes) const;
  void OnNotReady(uint8_t rnr_timer);
  // Takes the packets before `packet` as acknowledged, but none of an unanswered read or behind it.
  void AcknowledgeUpTo(uint64_t packet, const fabric::Burst& evidence);
  void NoteProgress(uint64_t packet, const fabric::Burst& evidence);

  void StartTimerIfWaiting();
  void OnTimeout();
  // Spends a retry. With none left, the QP migrates or fails.
  void Retry();
  void GoBack();
  void CompleteOldest(ibv_wc_status status);
  void FailOldest(ibv_wc_status status);

  std::deque<Work> works_;      // Those that are begun.
  uint32_t awaiting_data_ = 0;  // How many of them are reads and atomics.
  uint64_t bytes_held_ = 0;     // What they have read from memory.
  uint64_t acknowledged_ = 0;   // The oldest packet that is not.
  uint64_t next_ = 0;           // The first that has not left since the last retry.
  uint64_t begun_ = 0;          // Past the last that was ever sent.
  uint64_t numbered_ = 0;       // Past the last of `works_`.
  // After going back it sends one packet, and waits to hear how far the responder has come.
  bool probing_ = false;
  uint8_t retries_used_ = 0;
  uint8_t rnr_retries_used_ = 0;
  Handle transmission_;
  Handle ack_timer_;
  Handle rnr_timer_;
};

}  // namespace weft::hca_model
