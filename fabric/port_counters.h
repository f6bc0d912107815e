// What a port has counted since it was powered on, or since the performance class cleared it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "mad/support/time.h"

namespace weft::fabric {

enum class Counter : uint8_t {
  kXmitWords,  // Of four bytes.
  kRcvWords,
  kXmitPackets,
  kRcvPackets,
  kUnicastXmitPackets,
  kUnicastRcvPackets,
  kMulticastXmitPackets,
  kMulticastRcvPackets,
  kLinkDowned,
  kRcvSwitchRelayErrors,  // The packet came in by this port, and the switch had no way on for it.
  kXmitDiscards,          // The packet was to leave by this port, which could not send it.
  kXmitConstraintErrors,  // These two count what partition enforcement filters out.
  kRcvConstraintErrors,
  kVl15Dropped,
  kSymbolErrors,
  kLinkErrorRecoveries,
  kRcvErrors,
  kLinkIntegrityErrors,
  kXmitWait,  // In ticks of kWaitTick.

  // The rest give details of the counters above, and are cleared apart from them.
  kInactiveDiscards,
  kLocalPhysicalErrors,
  kDlidMappingErrors,
  kVlMappingErrors,
  kLaneErrors,  // Of a link at an extended speed.
  // Each of these is the first of 16; see NthCounter.
  kXmitWordsOfSl,
  kRcvWordsOfSl = kXmitWordsOfSl + 16,
  kXmitWaitOfVl = kRcvWordsOfSl + 16,
  kEnd = kXmitWaitOfVl + 16,
};

// The counter of one SL or VL.
constexpr Counter NthCounter(Counter first, unsigned number) {
  return static_cast<Counter>(static_cast<unsigned>(first) + number % 16);
}

// The time that a byte takes on one SDR lane.
inline constexpr Duration kWaitTick = std::chrono::nanoseconds(4);

class PortCounters {
 public:
  enum class Cast : uint8_t { kUnicast, kMulticast };

  uint64_t Get(Counter counter) const {
    const auto index = static_cast<size_t>(counter);
    if (index < kCommon) return common_[index];
    return rare_.empty() ? 0 : rare_[index - kCommon];
  }
  void Add(Counter counter, uint64_t count = 1) { At(counter) += count; }
  void Clear(Counter counter) {
    if (Get(counter) != 0) At(counter) = 0;
  }

  // Counts one packet in `counter` and, if that is a detail, in the total that it belongs to.
  void CountLoss(Counter counter);
  // Counts packets that arrived with a bad CRC. Returns true for a link integrity error, which is
  // when bad packets have outnumbered good ones by more than `threshold`.
  bool CountCorrupt(uint64_t packets, unsigned threshold);

  // `bytes` is of all the packets together, each from its LRH to its ICRC.
  void CountSent(uint64_t packets, uint64_t bytes, Cast cast = Cast::kUnicast) {
    Add(Counter::kXmitWords, bytes / 4);
    Add(Counter::kXmitPackets, packets);
    Add(cast == Cast::kUnicast ? Counter::kUnicastXmitPackets : Counter::kMulticastXmitPackets,
        packets);
  }
  void CountReceived(uint64_t packets, uint64_t bytes, Cast cast = Cast::kUnicast) {
    Add(Counter::kRcvWords, bytes / 4);
    Add(Counter::kRcvPackets, packets);
    Add(cast == Cast::kUnicast ? Counter::kUnicastRcvPackets : Counter::kMulticastRcvPackets,
        packets);
  }

 private:
  // Most ports of a large fabric never count anything but these first few.
  static constexpr auto kCommon = static_cast<size_t>(Counter::kRcvSwitchRelayErrors);

  uint64_t& At(Counter counter) {
    const auto index = static_cast<size_t>(counter);
    if (index < kCommon) return common_[index];
    if (rare_.empty()) rare_.resize(static_cast<size_t>(Counter::kEnd) - kCommon);
    return rare_[index - kCommon];
  }

  std::array<uint64_t, kCommon> common_{};
  std::vector<uint64_t> rare_;
  uint64_t excess_errors_ = 0;
  uint64_t good_packets_at_last_error_ = 0;
};

}  // namespace weft::fabric
