#include "sim/arbitration.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "absl/numeric/int128.h"

namespace weft::sim {
namespace {

// Returns a weight for each of `lanes`, which all have data to send. Not all of them are zero.
std::vector<uint64_t> WeightsAmong(const Arbitration& arbitration,
                                   absl::Span<const uint8_t> lanes) {
  uint64_t all_high = 0;
  uint64_t all_low = 0;
  for (const uint8_t lane : lanes) {
    all_high += arbitration.high[lane];
    all_low += arbitration.low[lane];
  }
  std::vector<uint64_t> weights;
  weights.reserve(lanes.size());
  for (const uint8_t lane : lanes) {
    const uint64_t high = arbitration.high[lane];
    const uint64_t low = arbitration.low[lane];
    if (all_high != 0 && all_low != 0) {
      weights.push_back(high * all_low * arbitration.high_turn +
                        low * all_high * arbitration.low_turn);
    } else {
      weights.push_back(all_high + all_low == 0 ? 1 : high + low);
    }
  }
  return weights;
}

}  // namespace

// Each round serves in full one lane that asks for less than its part, and divides the rest anew.
uint64_t Arbitration::ShareOf(size_t index, absl::Span<const Demand> demands,
                              uint64_t capacity) const {
  std::vector<Demand> waiting(demands.begin(), demands.end());
  std::swap(waiting.front(), waiting[index]);
  while (true) {
    std::vector<uint8_t> lanes(waiting.size());
    std::ranges::transform(waiting, lanes.begin(), &Demand::lane);
    const std::vector<uint64_t> weights = WeightsAmong(*this, lanes);
    const uint64_t total = std::reduce(weights.begin(), weights.end());
    const auto part = [&](size_t i) {
      return static_cast<uint64_t>(absl::uint128(capacity) * weights[i] / total);
    };
    size_t modest = 1;
    while (modest < waiting.size() && waiting[modest].bits_per_second > part(modest)) ++modest;
    if (modest == waiting.size()) return std::min(part(0), waiting.front().bits_per_second);
    capacity -= waiting[modest].bits_per_second;
    waiting.erase(waiting.begin() + static_cast<ptrdiff_t>(modest));
  }
}

}  // namespace weft::sim
