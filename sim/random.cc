#include "sim/random.h"

namespace weft::sim {

uint64_t DeriveSeed(uint64_t seed, absl::string_view name) {
  for (const char c : name) seed = Random(seed).Next() ^ static_cast<uint8_t>(c);
  return Random(seed).Next();
}

uint64_t Random::Next() {
  uint64_t z = state_ += 0x9e3779b97f4a7c15;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return z ^ (z >> 31);
}

uint64_t Random::Below(uint64_t bound) {
  // Draws below this would make the low values more likely.
  const uint64_t unfair = -bound % bound;
  uint64_t draw = Next();
  while (draw < unfair) draw = Next();
  return draw % bound;
}

uint64_t Random::Between(uint64_t low, uint64_t high) {
  return high - low == UINT64_MAX ? Next() : low + Below(high - low + 1);
}

}  // namespace weft::sim
