// How a port divides its link among virtual lanes, taken as streams of bytes and not as packets.
#pragma once

#include <array>
#include <cstdint>

#include "absl/types/span.h"

namespace weft::sim {

inline constexpr size_t kLanes = 16;

struct Arbitration {
  // What one lane would send if nothing at this link held it back.
  struct Demand {
    static constexpr uint64_t kUnbounded = UINT64_MAX;

    uint8_t lane = 0;
    uint64_t bits_per_second = 0;
  };

  // Returns the bits a second that `demands[index]` gets of `capacity`. What one lane leaves unused
  // goes to the others by their weights. A lane with no weight gets only what all others leave.
  uint64_t ShareOf(size_t index, absl::Span<const Demand> demands, uint64_t capacity) const;

  // The weight of each lane at each priority. A lane may have both.
  std::array<uint32_t, kLanes> high{};
  std::array<uint32_t, kLanes> low{};
  // While both priorities have data, they send in this proportion. `high_turn` is not 0.
  uint32_t high_turn = 1;
  uint32_t low_turn = 1;
};

}  // namespace weft::sim
