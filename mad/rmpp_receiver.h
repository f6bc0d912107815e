// The receiving end of an Agent's RMPP transfers. Memory follows the segments that have come, never
// the lengths that they claim.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "mad/agent.h"
#include "mad/rmpp.h"

namespace weft::mad {

class RmppReceiver {
 public:
  // These three are Linux's.
  static constexpr uint32_t kWindow = 64;
  static constexpr Duration kTotalTimeout = std::chrono::seconds(40);
  static constexpr Duration kLinger = std::chrono::seconds(10);

  // Responses come only to our own calls, but anybody can send a request.
  static constexpr size_t kMaxResponseBytes = size_t{256} << 20;
  static constexpr size_t kMaxRequestBytes = size_t{64} << 10;
  static constexpr size_t kMaxTransfers = 1024;
  static constexpr size_t kMaxLingering = 4096;

  // Runs once for each transfer, with its message or ABORTED. It may destroy the receiver.
  using EndHandler = absl::AnyInvocable<void(const RmppKey&, const absl::StatusOr<Message>&)>;

  // `env` and `channel` must outlive this.
  RmppReceiver(Env& env, Channel& channel, EndHandler on_end)
      : env_(env), channel_(channel), on_end_(std::move(on_end)) {}

  // Whether `segment` would begin a transfer.
  bool IsNew(const Mad& segment, const Address& from) const;

  // `segment` must be DATA, and free of RMPP faults.
  void OnSegment(const Mad& segment, const Address& from);

  // End that transfer, if there is one, and send nothing. Only Fail tells the handler.
  void Fail(RmppKey key, uint8_t rmpp_status);
  void Forget(const RmppKey& key) { transfers_.erase(key); }

  size_t transfers() const { return transfers_.size(); }

 private:
  struct Transfer {
    Message message;
    uint32_t received = 0;  // Without a gap.
    uint32_t window_last = 1;
    std::map<uint32_t, Mad> early;  // Past a gap, within the window.
    Timer timer;
  };
  // A complete transfer, whose last ACK may yet be lost.
  struct Lingering {
    Mad ack;
    Timer timer;
  };

  void Begin(const Mad& segment, const Address& from);
  void Continue(Transfer& transfer, const Mad& segment);
  Mad Acknowledge(const Transfer& transfer);
  void Complete(Transfer& transfer);
  void Refuse(const Transfer& transfer, RmppStatus status);

  Env& env_;
  Channel& channel_;
  EndHandler on_end_;
  std::map<RmppKey, Transfer> transfers_;
  std::map<RmppKey, Lingering> lingering_;
};

}  // namespace weft::mad
