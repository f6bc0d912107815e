#include "sm/routing/trunk_layer.h"

#include <algorithm>
#include <optional>

namespace weft::sm::routing {

TrunkLayer::TrunkLayer(const Channels& channels, const NextHops& hops,
                       const std::vector<uint64_t>& loads)
    : channels_(channels),
      hops_(hops),
      loads_(loads),
      feeders_(channels.size()),
      feeder_counts_(channels.switch_count()),
      gathered_in_(channels.switch_count()) {}

void TrunkLayer::Prepare() {
  std::ranges::fill(feeder_counts_, 0);
  sending_hosts_ = 0;
  const absl::Span<const SwitchIndex> senders = hops_.senders();
  for (auto at = senders.rbegin(); at != senders.rend(); ++at) {
    sending_hosts_ += channels_.hosts(*at);
    if (channels_.hosts(*at) == 0 && feeder_counts_[*at] == 0) continue;
    for (const ChannelId id : hops_.choices(*at)) {
      const SwitchIndex to = channels_[id].to;
      feeders_[channels_.first(to) + feeder_counts_[to]++] = id;
    }
  }
}

void TrunkLayer::Lay(LidRoutes routes) {
  GrowTrunk(routes);
  for (auto at = trunk_.rbegin(); at != trunk_.rend(); ++at) Gather(routes, *at);
}

void TrunkLayer::GrowTrunk(LidRoutes routes) {
  trunk_.clear();
  for (SwitchIndex at = hops_.target();; at = trunk_.back()) {
    std::optional<ChannelId> lightest;
    for (const ChannelId id : feeders(at)) {
      if (feeder_counts_[channels_[id].from] == 0) continue;
      if (!lightest || LoadWith(sending_hosts_, id) < LoadWith(sending_hosts_, *lightest))
        lightest = id;
    }
    if (!lightest) return;
    trunk_.push_back(channels_[*lightest].from);
    routes.Set(trunk_.back(), *lightest);
  }
}

// Leads all switches that have no route yet to `junction`, each by its least loaded channel.
void TrunkLayer::Gather(LidRoutes routes, SwitchIndex junction) {
  ++gathering_;
  queue_.assign(1, junction);
  for (size_t next = 0; next < queue_.size(); ++next) {
    for (const ChannelId id : feeders(queue_[next])) {
      const SwitchIndex from = channels_[id].from;
      if (!routes.Has(from)) {
        gathered_in_[from] = gathering_;
        routes.Set(from, id);
        if (feeder_counts_[from] != 0) queue_.push_back(from);
      } else if (gathered_in_[from] == gathering_) {
        const uint32_t flows = std::max(channels_.hosts(from), 1U);
        if (LoadWith(flows, id) < LoadWith(flows, routes[from])) routes.Set(from, id);
      }
    }
  }
}

}  // namespace weft::sm::routing
