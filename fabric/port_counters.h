// What a port has counted since it was powered on, or since the performance class cleared it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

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
  kRcvSwitchRelayErrors,  // Came in by this port, and the switch had no way on for it.
  kXmitDiscards,          // Was to leave by this port, which was down or not Active.
  kXmitConstraintErrors,  // Partition enforcement.
  kRcvConstraintErrors,
  kVl15Dropped,
};

class PortCounters {
 public:
  enum class Cast : uint8_t { kUnicast, kMulticast };

  uint64_t Get(Counter counter) const { return values_[static_cast<size_t>(counter)]; }
  void Add(Counter counter, uint64_t count = 1) { values_[static_cast<size_t>(counter)] += count; }
  void Clear(Counter counter) { values_[static_cast<size_t>(counter)] = 0; }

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
  std::array<uint64_t, static_cast<size_t>(Counter::kVl15Dropped) + 1> values_{};
};

}  // namespace weft::fabric
