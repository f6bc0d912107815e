// The channels that each switch may take towards one target switch. Whichever each one picks, the
// routes arrive, are as short as the rule allows, and obey the ranking if there is one.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "sm/routing/channels.h"
#include "sm/routing/ranking.h"

namespace weft::sm::routing {

class NextHops {
 public:
  // With an empty `ranking`, all shortest paths are allowed. `channels` must outlive it.
  NextHops(const Channels& channels, const Ranking& ranking);

  // Takes time in proportion to the channels.
  void Aim(SwitchIndex target);

  SwitchIndex target() const { return reached_.front(); }
  // The other switches that can reach it, nearest first.
  absl::Span<const SwitchIndex> senders() const { return absl::MakeSpan(reached_).subspan(1); }

  absl::Span<const ChannelId> choices(SwitchIndex at) const {
    return {choices_.data() + states_[at].first, states_[at].count};
  }
  bool Allows(ChannelId id) const;

 private:
  static constexpr uint16_t kUnreached = UINT16_MAX;

  struct State {
    ChannelId first = 0;  // Where its choices start.
    uint32_t rank = 0;
    uint16_t distance = kUnreached;
    uint8_t count = 0;
    bool climbs = false;    // One of its choices leads up,
    bool descends = false;  // or down.
    bool pruned = false;
  };

  void Expand(SwitchIndex nearer);
  void Prune(SwitchIndex at);

  const Channels& channels_;
  std::vector<State> states_;  // By switch.
  std::vector<ChannelId> choices_;
  std::vector<SwitchIndex> reached_;
};

inline bool NextHops::Allows(ChannelId id) const {
  const State& from = states_[channels_[id].from];
  const State& to = states_[channels_[id].to];
  if (from.distance != to.distance + 1) return false;
  if (!from.pruned) return to.rank < from.rank || to.descends;
  const absl::Span<const ChannelId> allowed = choices(channels_[id].from);
  return std::ranges::find(allowed, id) != allowed.end();
}

}  // namespace weft::sm::routing
