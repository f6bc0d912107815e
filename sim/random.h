// Seeded random numbers that are the same with every compiler and library.
#pragma once

#include <cstdint>

#include "absl/strings/string_view.h"

namespace weft::sim {

// The seed of the stream called `name`. Give each component its own, so that a new draw in one
// does not shift the others.
uint64_t DeriveSeed(uint64_t seed, absl::string_view name);

// SplitMix64 (Steele, Lea and Flood, 2014).
class Random {
 public:
  Random(uint64_t seed, absl::string_view name) : state_(DeriveSeed(seed, name)) {}
  explicit Random(uint64_t state) : state_(state) {}

  uint64_t Next();
  // Uniform in [0, bound); `bound` is not 0.
  uint64_t Below(uint64_t bound);
  // Uniform in [low, high].
  uint64_t Between(uint64_t low, uint64_t high);
  bool Chance(uint64_t numerator, uint64_t denominator) { return Below(denominator) < numerator; }

 private:
  uint64_t state_;
};

}  // namespace weft::sim
