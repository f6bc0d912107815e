#include "sm/sa/selector.h"

#include <infiniband/verbs.h>

#include "mad/wire/link_rate.h"

namespace weft::sm::sa {

uint32_t Magnitude(Quantity quantity, uint8_t code) {
  switch (quantity) {
    case Quantity::kMtu:
      return code <= IBV_MTU_4096 ? code : 0;
    case Quantity::kRate:
      // The rates of SDR, DDR and QDR links include their 8b/10b coding, so 25 Gb/s carries more
      // data than 30, and 100 more than 120.
      return code <= IBV_RATE_120_GBPS ? mad::SaRateMbps(code) / 10 * 8 : mad::SaRateMbps(code);
    case Quantity::kLifetime:
      break;
  }
  return code + 1;
}

uint8_t Lesser(Quantity quantity, uint8_t a, uint8_t b) {
  const uint32_t of_a = Magnitude(quantity, a);
  const uint32_t of_b = Magnitude(quantity, b);
  return of_b != 0 && (of_a == 0 || of_b < of_a) ? b : a;
}

uint8_t HighestRate(uint8_t limit, absl::FunctionRef<bool(uint8_t)> is_allowed) {
  uint8_t rate = limit;
  // Hosts compare rates by their names, so 50 Gb/s must not become 60, which carries less.
  while (!is_allowed(rate) || mad::SaRateMbps(rate) > mad::SaRateMbps(limit)) {
    const auto next = Demand{Quantity::kRate, UMAD_SA_SELECTOR_LESS_THAN, rate}.BestUpTo(rate);
    if (!next) break;
    rate = *next;
  }
  return rate;
}

bool IsWithinMaxRate(uint8_t rate, std::optional<int> max_rate) {
  return !max_rate || rate <= *max_rate;
}

bool Demand::is_valid() const {
  return selector == UMAD_SA_SELECTOR_LARGEST_AVAIL || Magnitude(quantity, code) != 0;
}

bool Demand::IsMetBy(uint8_t offered) const {
  switch (selector) {
    case UMAD_SA_SELECTOR_GREATER_THAN:
      return Magnitude(quantity, offered) > Magnitude(quantity, code);
    case UMAD_SA_SELECTOR_LESS_THAN:
      return Magnitude(quantity, offered) < Magnitude(quantity, code);
    case UMAD_SA_SELECTOR_EXACTLY:
      return offered == code;
    default:
      return true;
  }
}

std::optional<uint8_t> Demand::BestUpTo(uint8_t limit) const {
  if (IsMetBy(limit)) return limit;
  // A lifetime of 0 is for a packet that never leaves its port.
  if (quantity == Quantity::kLifetime && selector == UMAD_SA_SELECTOR_LESS_THAN && code <= 1) {
    return std::nullopt;
  }
  std::optional<uint8_t> best;
  uint32_t best_magnitude = 0;
  for (uint8_t offered = 0; offered <= UMAD_SA_RATE_MTU_PKT_LIFE_MASK; ++offered) {
    const uint32_t magnitude = Magnitude(quantity, offered);
    if (magnitude > best_magnitude && magnitude < Magnitude(quantity, limit) && IsMetBy(offered)) {
      best = offered;
      best_magnitude = magnitude;
    }
  }
  return best;
}

}  // namespace weft::sm::sa
