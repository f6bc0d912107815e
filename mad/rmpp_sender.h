// The sending end of an Agent's RMPP transfers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "absl/status/status.h"
#include "mad/env.h"
#include "mad/rmpp.h"
#include "mad/transport.h"

namespace weft::mad {

class RmppSender {
 public:
  static constexpr Duration kAckTimeout = std::chrono::seconds(2);
  static constexpr int kRetries = 3;  // In a row, with no progress.
  static constexpr size_t kMaxTransfers = 4096;
  static constexpr size_t kMaxBytes = size_t{256} << 20;  // Of all transfers together.

  // Both must outlive this.
  RmppSender(Env& env, Channel& channel) : env_(env), channel_(channel) {}

  // As Agent::SendRmpp. It sends a request too, if its ACKs are given the TID that it has here.
  absl::Status Send(const Mad& response, std::vector<uint8_t> data, const Address& to);

  // `ack` must be free of RMPP faults.
  void OnAck(const Mad& ack, const Address& from);

  // Ends that transfer, if there is one, and sends nothing.
  void Forget(const RmppKey& key);

  size_t transfers() const { return transfers_.size(); }

 private:
  struct Transfer {
    uint32_t segment_count() const;
    Mad Segment(uint32_t number) const;

    Mad response;
    std::vector<uint8_t> data;
    Address to;
    uint32_t acknowledged = 0;
    uint32_t window_last = 1;
    uint32_t sent = 0;
    int retries_left = kRetries;
    Timer timer;
  };

  void FillWindow(Transfer& transfer);
  void AwaitAck(Transfer& transfer);
  void OnAckTimeout(Transfer& transfer);
  void Abort(const Transfer& transfer, RmppStatus status);

  Env& env_;
  Channel& channel_;
  std::map<RmppKey, Transfer> transfers_;
  size_t bytes_ = 0;
};

}  // namespace weft::mad
