// Arithmetic on packet sequence numbers, which have 24 bits and wrap.
#pragma once

#include <cstdint>

#include "mad/ids.h"

namespace weft::hca_model {

inline constexpr uint32_t kPsnCount = 1U << 24;
// The most packets that may be unacknowledged, and how far back a responder knows a duplicate.
inline constexpr uint32_t kPsnWindow = kPsnCount / 2;

constexpr Psn PsnAfter(Psn psn, uint64_t packets) {
  return Psn((psn.value() + packets) % kPsnCount);
}

// How many packets it takes to get from `from` to `to`.
constexpr uint32_t PsnDistance(Psn from, Psn to) { return (to.value() - from.value()) % kPsnCount; }

}  // namespace weft::hca_model
