#include "sm/routing/engines/lane_dependencies.h"

#include <algorithm>
#include <numeric>

namespace weft::sm::routing {

LaneDependencies::LaneDependencies(size_t channel_count)
    : successors_(channel_count), order_(channel_count), found_(channel_count) {
  std::iota(order_.begin(), order_.end(), 0);
  places_ = order_;
}

bool LaneDependencies::TryAdd(absl::Span<const Turn> turns) {
  std::vector<ChannelId> extended;
  for (const Turn& turn : turns) {
    std::vector<ChannelId>& successors = successors_[turn.first];
    if (std::ranges::find(successors, turn.second) != successors.end()) continue;
    if (!MakeRoomFor(turn)) {
      for (const ChannelId id : extended) successors_[id].pop_back();
      return false;
    }
    successors.push_back(turn.second);
    extended.push_back(turn.first);
  }
  return true;
}

// Moves the second channel, with all that follows from it, behind the first. False if the first is
// among those.
bool LaneDependencies::MakeRoomFor(Turn turn) {
  const uint32_t low = places_[turn.second];
  const uint32_t high = places_[turn.first];
  if (high < low) return true;
  std::vector<ChannelId> followers = {turn.second};
  found_[turn.second] = true;
  for (size_t next = 0; next < followers.size() && !found_[turn.first]; ++next) {
    for (const ChannelId id : successors_[followers[next]]) {
      if (found_[id] || places_[id] > high) continue;
      found_[id] = true;
      followers.push_back(id);
    }
  }
  const bool acyclic = !found_[turn.first];
  if (acyclic) {
    std::stable_partition(order_.begin() + low, order_.begin() + high + 1,
                          [&](ChannelId id) { return !found_[id]; });
    for (uint32_t place = low; place <= high; ++place) places_[order_[place]] = place;
  }
  for (const ChannelId id : followers) found_[id] = false;
  return acyclic;
}

}  // namespace weft::sm::routing
