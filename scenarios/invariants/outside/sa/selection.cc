#include "scenarios/invariants/outside/sa/selection.h"

#include <infiniband/verbs.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "mad/wire/link_rate.h"

namespace weft::scenarios::reference {

Scale Scale::Mtus() {
  static constexpr std::array<uint8_t, 5> kCodes = {1, 2, 3, 4, 5};
  return Scale(kCodes);
}

Scale Scale::Rates() {
  // In Gb/s: 2.5, 5, 10, 14, 20, 30, 25, 28, 40, 60, 50, 56, 80, 120, 100, 112, 168, 200 and so on.
  static constexpr auto kCodes = std::to_array<uint8_t>(
      {2, 5, 3, 11, 6, 4, 15, 19, 7, 8, 20, 12, 9, 10, 16, 13, 14, 17, 18, 21, 22, 23, 24});
  return Scale(kCodes);
}

Scale Scale::Lifetimes() {
  static constexpr auto kCodes = [] {
    std::array<uint8_t, 64> codes{};
    std::iota(codes.begin(), codes.end(), 0);
    return codes;
  }();
  return Scale(kCodes);
}

int Scale::RankOf(uint8_t code) const {
  const auto* found = std::ranges::find(codes_, code);
  return found == codes_.end() ? -1 : static_cast<int>(found - codes_.begin());
}

uint8_t Scale::Least(uint8_t a, uint8_t b) const {
  return RankOf(a) < 0 || (RankOf(b) >= 0 && RankOf(b) < RankOf(a)) ? b : a;
}

std::optional<uint8_t> Scale::GreatestUpTo(uint8_t limit,
                                           absl::FunctionRef<bool(uint8_t)> is_allowed) const {
  for (int rank = RankOf(limit); rank >= 0; --rank) {
    if (is_allowed(codes_[rank])) return codes_[rank];
  }
  return std::nullopt;
}

bool Selection::is_valid() const {
  return selector == UMAD_SA_SELECTOR_LARGEST_AVAIL || scale.RankOf(code) >= 0;
}

bool Selection::Allows(uint8_t offered) const {
  if (selector == UMAD_SA_SELECTOR_GREATER_THAN) return scale.RankOf(offered) > scale.RankOf(code);
  if (selector == UMAD_SA_SELECTOR_LESS_THAN) return scale.RankOf(offered) < scale.RankOf(code);
  return selector != UMAD_SA_SELECTOR_EXACTLY || offered == code;
}

std::optional<uint8_t> Selection::BestUpTo(uint8_t limit) const {
  // "Less than" never lowers a lifetime to 0, which is for a packet that stays in its port.
  return scale.GreatestUpTo(limit, [&](uint8_t offered) {
    return Allows(offered) &&
           (offered != 0 || limit == 0 || selector != UMAD_SA_SELECTOR_LESS_THAN);
  });
}

uint8_t RateOfPort(const SettledSubnet& subnet, fabric::PortRef port) {
  const uint32_t mask = subnet.port(subnet.EndOf(port)).info.Get(mad::kPortInfo.capability_mask);
  const std::optional<mad::LinkRate> rate = mad::LinkRate::Of(subnet.port(port).info, mask);
  return rate ? rate->sa_rate() : 0;
}

uint8_t LoweredRate(const SubnetOrders& orders, uint8_t rate,
                    absl::FunctionRef<bool(uint8_t)> is_known) {
  const auto fits = [&](uint8_t code) {
    return code <= orders.max_rate.value_or(code) && is_known(code) &&
           mad::SaRateMbps(code) <= mad::SaRateMbps(rate);
  };
  return Scale::Rates().GreatestUpTo(rate, fits).value_or(IBV_RATE_2_5_GBPS);
}

uint8_t LoweredRate(const SubnetOrders& orders, uint8_t rate) {
  return LoweredRate(orders, rate, [](uint8_t) { return true; });
}

}  // namespace weft::scenarios::reference
