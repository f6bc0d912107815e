// The first routes to a host. One trunk grows from its switch over the least loaded channels, and
// other switches join it as far out as they can. On an intact fat tree each host thus has a top
// switch and a way down to itself, which is optimal, at a cost in proportion to the switches.
#pragma once

#include <cstdint>
#include <vector>

#include "sm/routing/next_hops.h"
#include "sm/routing/route_matrix.h"

namespace weft::sm::routing {

class TrunkLayer {
 public:
  // All must outlive it. `loads` is by channel.
  TrunkLayer(const Channels& channels, const NextHops& hops, const std::vector<uint64_t>& loads);

  // Call it after each NextHops::Aim, before Lay.
  void Prepare();
  // `routes` must be empty. Switches that cannot join the trunk are left without a route.
  void Lay(LidRoutes routes);

 private:
  absl::Span<const ChannelId> feeders(SwitchIndex at) const {
    return {feeders_.data() + channels_.first(at), feeder_counts_[at]};
  }
  // The load of a channel if `flows` more routes crossed it.
  uint64_t LoadWith(uint64_t flows, ChannelId id) const {
    return loads_[id] + flows * channels_[id].weight;
  }
  void GrowTrunk(LidRoutes routes);
  void Gather(LidRoutes routes, SwitchIndex junction);

  const Channels& channels_;
  const NextHops& hops_;
  const std::vector<uint64_t>& loads_;
  // The allowed channels into each switch that can bring traffic from a host.
  std::vector<ChannelId> feeders_;
  std::vector<uint32_t> feeder_counts_;
  uint64_t sending_hosts_ = 0;  // Those on all other switches.
  std::vector<SwitchIndex> trunk_;
  std::vector<SwitchIndex> queue_;
  std::vector<uint64_t> gathered_in_;  // By switch.
  uint64_t gathering_ = 0;
};

}  // namespace weft::sm::routing
