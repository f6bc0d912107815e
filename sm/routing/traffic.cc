#include "sm/routing/traffic.h"

#include <algorithm>
#include <limits>

namespace weft::sm::routing {
namespace {

constexpr int kFractionBits = 24;
constexpr int kReciprocalBits = 20;

}  // namespace

Traffic::Traffic(const Channels& channels, const NextHops& hops)
    : channels_(channels),
      hops_(hops),
      loads_(channels.size()),
      flows_(channels.switch_count()),
      prices_(channels.switch_count()),
      paths_(channels.switch_count()) {}

uint64_t Traffic::MaxLoad() const { return loads_.empty() ? 0 : std::ranges::max(loads_); }

// The loads have no scale yet, so a channel's price is the 16th power of its load in floating
// point. Sums and products round alike on every machine.
void Traffic::LayCheapest(LidRoutes routes) {
  prices_[hops_.target()] = 0;
  for (const SwitchIndex at : hops_.senders()) {
    double least = std::numeric_limits<double>::infinity();
    ChannelId cheapest = 0;
    for (const ChannelId id : hops_.choices(at)) {
      auto price = static_cast<double>(static_cast<int64_t>(loads_[id] + channels_[id].weight));
      for (int squaring = 0; squaring < 4; ++squaring) price *= price;
      price += prices_[channels_[id].to];
      cheapest = price < least ? id : cheapest;
      least = std::min(least, price);
    }
    prices_[at] = least;
    routes.Set(at, cheapest);
  }
}

void Traffic::Add(LidRoutes routes) {
  MeasureFlows(routes);
  for (const SwitchIndex at : hops_.senders()) loads_[routes[at]] += LoadOf(flows_[at], routes[at]);
}

void Traffic::SetScale(uint64_t max_load) {
  reciprocal_scale_ =
      (uint64_t{1} << (kFractionBits + kReciprocalBits)) / std::max<uint64_t>(max_load, 1);
}

void Traffic::Relieve(LidRoutes routes, uint64_t limit, Reach reach) {
  MeasureFlows(routes);
  const absl::Span<const SwitchIndex> senders = hops_.senders();
  for (auto at = senders.rbegin(); at != senders.rend(); ++at) {
    if (flows_[*at] != 0 && hops_.choices(*at).size() > 1 && Crosses(routes, *at, limit)) {
      Move(routes, *at, reach);
    }
  }
}

void Traffic::Rechoose(LidRoutes routes, absl::Span<const SwitchIndex> switches) {
  MeasureFlows(routes);
  for (const SwitchIndex at : switches) {
    if (flows_[at] != 0) Move(routes, at, Reach::kOneSwitch);
  }
}

void Traffic::RelieveThrough(LidRoutes routes, absl::Span<const SwitchIndex> switches,
                             uint64_t limit) {
  MeasureFlows(routes);
  std::vector<bool> passes(channels_.switch_count());
  for (const SwitchIndex at : switches) passes[at] = true;
  const absl::Span<const SwitchIndex> senders = hops_.senders();
  for (const SwitchIndex at : senders) passes[at] = passes[at] || passes[channels_[routes[at]].to];
  for (auto at = senders.rbegin(); at != senders.rend(); ++at) {
    if (passes[*at] && flows_[*at] != 0 && Crosses(routes, *at, limit)) {
      Move(routes, *at, Reach::kOneSwitch);
    }
  }
}

void Traffic::MeasureFlows(LidRoutes routes) {
  const absl::Span<const SwitchIndex> senders = hops_.senders();
  for (const SwitchIndex at : senders) flows_[at] = channels_.hosts(at);
  for (auto at = senders.rbegin(); at != senders.rend(); ++at) {
    if (flows_[*at] != 0) flows_[channels_[routes[*at]].to] += flows_[*at];
  }
  work_ += senders.size();
}

bool Traffic::Crosses(LidRoutes routes, SwitchIndex start, uint64_t limit) const {
  for (SwitchIndex at = start; at != hops_.target(); at = channels_[routes[at]].to) {
    if (loads_[routes[at]] > limit) return true;
  }
  return false;
}

void Traffic::Move(LidRoutes routes, SwitchIndex start, Reach reach) {
  moving_ = flows_[start];
  reach_ = reach;
  for (SwitchIndex at = start; at != hops_.target(); at = channels_[routes[at]].to) {
    flows_[at] -= moving_;
    loads_[routes[at]] -= LoadOf(moving_, routes[at]);
  }
  ++search_;
  Cheapest(routes, start, /*may_turn=*/true);
  for (SwitchIndex at = start; at != hops_.target(); at = channels_[routes[at]].to) {
    routes.Set(at, paths_[at].first);
    flows_[at] += moving_;
    loads_[routes[at]] += LoadOf(moving_, routes[at]);
  }
}

// A switch that carries other traffic to this LID keeps its entry, and so does any switch in a tie.
uint64_t Traffic::Cheapest(LidRoutes routes, SwitchIndex at, bool may_turn) {
  if (at == hops_.target()) return 0;
  if (paths_[at].search == search_) return paths_[at].cost;
  Path best{.search = search_, .cost = UINT64_MAX};
  const auto consider = [&](ChannelId id) {
    ++work_;
    uint64_t cost = Cost(loads_[id] + LoadOf(moving_, id));
    if (cost >= best.cost) return;
    const SwitchIndex next = channels_[id].to;
    cost += Cheapest(routes, next, reach_ == Reach::kWholePath && flows_[next] == 0);
    if (cost < best.cost) best = {search_, cost, id};
  };
  consider(routes[at]);
  if (may_turn) std::ranges::for_each(hops_.choices(at), consider);
  paths_[at] = best;
  return best.cost;
}

// The 16th power of the load, in fixed point, so that a path's busiest channel all but decides. A
// small linear term tells lightly loaded channels apart.
uint64_t Traffic::Cost(uint64_t load) const {
  constexpr uint64_t kLargestBase = uint64_t{3} << (kFractionBits - 1);  // 1.5: no overflow.
  const uint64_t share = (load * reciprocal_scale_) >> kReciprocalBits;
  uint64_t power = std::min(share, kLargestBase);
  for (int squaring = 0; squaring < 4; ++squaring) power = (power * power) >> kFractionBits;
  return power + (share >> 6);
}

}  // namespace weft::sm::routing
