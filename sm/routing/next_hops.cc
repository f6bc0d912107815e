#include "sm/routing/next_hops.h"

#include <algorithm>

namespace weft::sm::routing {

NextHops::NextHops(const Channels& channels, const Ranking& ranking)
    : channels_(channels), states_(channels.switch_count()), choices_(channels.size()) {
  reached_.reserve(states_.size());
  for (SwitchIndex at = 0; at < states_.size(); ++at) {
    // Among equal ranks no channel leads up, so every turn is legal.
    states_[at] = {.first = channels.first(at), .rank = ranking.empty() ? 0 : ranking[at]};
  }
}

[[gnu::flatten]] void NextHops::Aim(SwitchIndex target) {
  for (State& state : states_) state = {.first = state.first, .rank = state.rank};
  states_[target].distance = 0;
  states_[target].descends = true;
  reached_.assign(1, target);
  for (size_t next = 0; next < reached_.size(); ++next) {
    const bool is_farthest = states_[reached_[next]].distance == states_[reached_.back()].distance;
    if (is_farthest && reached_.size() == states_.size()) break;
    Expand(reached_[next]);
  }

  const auto has_both = [&](SwitchIndex at) { return states_[at].climbs && states_[at].descends; };
  if (std::ranges::none_of(reached_, has_both)) return;
  // Only a switch that may both climb and descend, and those just beyond it, can lose a choice.
  std::vector<bool> affected(states_.size());
  for (const SwitchIndex at : reached_) {
    if (!has_both(at)) continue;
    affected[at] = true;
    for (const Channel& channel : channels_.From(at)) affected[channel.to] = true;
  }
  for (size_t next = reached_.size(); --next > 0;) {
    if (affected[reached_[next]]) Prune(reached_[next]);
  }
}

void NextHops::Expand(SwitchIndex nearer) {
  const State near = states_[nearer];
  const auto distance = static_cast<uint16_t>(near.distance + 1);
  // The compiler must assume that a store of one byte moves any vector, so these are read once.
  State* const states = states_.data();
  ChannelId* const choices = choices_.data();
  for (const Channel& channel : channels_.From(nearer)) {
    State& far = states[channel.to];
    if (far.distance < distance) continue;
    const bool climbs = near.rank < far.rank;
    if (!climbs && !near.descends) continue;
    if (far.distance == kUnreached) {
      reached_.push_back(channel.to);
      far.distance = distance;
    }
    choices[far.first + far.count++] = channel.reverse;
    far.climbs |= climbs;
    far.descends |= !climbs;
  }
}

// A table cannot tell where a packet came from, so a switch that others descend to must not climb.
// They avoid it if they can, and only otherwise does it give up climbing.
void NextHops::Prune(SwitchIndex at) {
  State& state = states_[at];
  if (!state.descends) return;
  const auto next = [&](ChannelId id) -> State& { return states_[channels_[id].to]; };
  const auto descends = [&](ChannelId id) { return next(id).rank >= state.rank; };
  const auto illegal = [&](ChannelId id) { return descends(id) ? next(id).climbs : !state.climbs; };
  const absl::Span<ChannelId> all(choices_.data() + state.first, state.count);
  if (std::ranges::all_of(all, illegal)) next(*std::ranges::find_if(all, descends)).climbs = false;
  state.count = std::remove_if(all.begin(), all.end(), illegal) - all.begin();
  state.pruned = state.count != all.size();
}

}  // namespace weft::sm::routing
