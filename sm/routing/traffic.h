// The load of each channel, and the move that evens it out. A channel's load is the number of
// routes between hosts that cross it, times its weight.
#pragma once

#include <cstdint>
#include <vector>

#include "sm/routing/next_hops.h"
#include "sm/routing/route_matrix.h"

namespace weft::sm::routing {

// Each call is about a LID on the switch that `hops` is aimed at. Every sender must have a route
// for it that `hops` allows.
class Traffic {
 public:
  // What a move may change: one entry, or also those further on that carry no other traffic.
  enum class Reach : uint8_t { kOneSwitch, kWholePath };

  // Both must outlive it.
  Traffic(const Channels& channels, const NextHops& hops);

  const std::vector<uint64_t>& loads() const { return loads_; }
  uint64_t MaxLoad() const;
  // Steps taken so far, for a limit that is the same on every machine.
  uint64_t work() const { return work_; }

  // Gives every sender the path that is cheapest under the loads so far. `routes` may be empty.
  void LayCheapest(LidRoutes routes);
  // Counts the routes from all hosts.
  void Add(LidRoutes routes);

  // The rest is for routes that were added.

  // Loads near `max_load` are those that the moves work hardest to avoid.
  void SetScale(uint64_t max_load);
  // Moves each switch's traffic that crosses a channel above `limit` to its cheapest path.
  void Relieve(LidRoutes routes, uint64_t limit, Reach reach);
  // Gives each of `switches` its cheapest channel, and changes no other entry.
  void Rechoose(LidRoutes routes, absl::Span<const SwitchIndex> switches);
  // As Relieve by one switch, but only for the traffic that passes one of `switches`.
  void RelieveThrough(LidRoutes routes, absl::Span<const SwitchIndex> switches, uint64_t limit);

 private:
  struct Path {
    uint64_t search = 0;  // The one that found it.
    uint64_t cost = 0;
    ChannelId first = 0;
  };

  void MeasureFlows(LidRoutes routes);
  bool Crosses(LidRoutes routes, SwitchIndex start, uint64_t limit) const;
  void Move(LidRoutes routes, SwitchIndex start, Reach reach);
  uint64_t Cheapest(LidRoutes routes, SwitchIndex at, bool may_turn);
  uint64_t LoadOf(uint32_t flows, ChannelId id) const {
    return uint64_t{flows} * channels_[id].weight;
  }
  uint64_t Cost(uint64_t load) const;

  const Channels& channels_;
  const NextHops& hops_;
  std::vector<uint64_t> loads_;  // By channel.
  std::vector<uint32_t> flows_;  // By switch: the routes to the present LID that leave it.
  std::vector<double> prices_;   // By switch: of the path that LayCheapest gave it.
  uint64_t reciprocal_scale_ = 0;
  uint64_t work_ = 0;

  // Of the present move.
  uint64_t search_ = 0;
  uint32_t moving_ = 0;
  Reach reach_ = Reach::kOneSwitch;
  std::vector<Path> paths_;  // By switch.
};

}  // namespace weft::sm::routing
