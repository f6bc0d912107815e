// The requester of an RC QP: sends messages, takes their responses, and retries.
//
// Packets are numbered from 0 in the order of their requests; a PSN is such a number, offset and
// wrapped. A read takes a number for each packet of its response.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "hca_model/qp/qp.h"
#include "hca_model/qp/send_queue.h"

namespace weft::hca_model {

class RcRequester final : public SendQueue {
 public:
  // `qp` has reached RTS.
  explicit RcRequester(Qp& qp) : qp_(qp) {}

  void Post(mad::SendRequest request) override;
  void Resume() override { SendNext(); }
  void Flush() override;
  bool drained() const override { return works_.empty() || works_.front().first >= begun_; }
  void OnResponse(const fabric::Burst& burst) override;
  void OnMigrated() override { retries_used_ = 0; }

 private:
  struct Work {
    bool is_read() const { return request.opcode == IBV_WR_RDMA_READ; }

    mad::SendRequest request;
    std::shared_ptr<const std::vector<uint8_t>> payload;
    uint64_t first = 0;  // Its packets are those from `first` up to `end`.
    uint64_t end = 0;
    std::vector<uint8_t> bytes_read;
  };

  // The work that packet `next_` belongs to, or null if it has to wait.
  const Work* NextWork() const;
  void SendNext();
  fabric::Burst BurstOf(const Work& work, uint64_t packets) const;
  Psn PsnOf(uint64_t packet) const;

  void OnAck(const fabric::Burst& ack);
  void OnReadResponse(const fabric::Burst& response);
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

  Qp& qp_;
  std::deque<Work> works_;
  uint64_t acknowledged_ = 0;  // The oldest packet that is not.
  uint64_t next_ = 0;          // The first that has not left since the last retry.
  uint64_t begun_ = 0;         // Past the last that was ever sent.
  uint64_t posted_ = 0;
  // After going back it sends one packet, and waits to hear how far the responder has come.
  bool probing_ = false;
  uint8_t retries_used_ = 0;
  uint8_t rnr_retries_used_ = 0;
  Handle transmission_;
  Handle ack_timer_;
  Handle rnr_timer_;
};

}  // namespace weft::hca_model
