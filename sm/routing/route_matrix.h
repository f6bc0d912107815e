// All forwarding tables, stored by LID and then by switch, as the engines walk them.
#pragma once

#include <cstdint>
#include <vector>

#include "sm/routing/channels.h"

namespace weft::sm::routing {

// The channel by which each switch forwards one LID. It points into a RouteMatrix.
class LidRoutes {
 public:
  static constexpr uint8_t kNone = UINT8_MAX;

  LidRoutes(const Channels& channels, uint8_t* slots) : channels_(&channels), slots_(slots) {}

  bool Has(SwitchIndex at) const { return slots_[at] != kNone; }
  ChannelId operator[](SwitchIndex at) const { return channels_->first(at) + slots_[at]; }
  void Set(SwitchIndex at, ChannelId id) const { slots_[at] = id - channels_->first(at); }
  void Clear(SwitchIndex at) const { slots_[at] = kNone; }

 private:
  const Channels* channels_;
  uint8_t* slots_;
};

class RouteMatrix {
 public:
  // With no routes. Both must outlive it.
  RouteMatrix(const Graph& graph, const Channels& channels);

  LidRoutes operator[](Lid lid) { return {*channels_, &slots_[lid.value() * width_]}; }

  // Takes the entries of the previous tables that name a link. Whether there were any.
  bool LoadPrevious();

  // As Routes::tables, with each switch delivering its own destinations.
  std::vector<std::vector<PortNumber>> Tables() const;

 private:
  // Calls `visit(switch, first LID, end LID)` for tiles that are small enough for the cache.
  template <typename Visit>
  void ForEachTile(Visit visit) const;

  const Graph* graph_;
  const Channels* channels_;
  size_t width_;
  size_t lids_;
  std::vector<uint8_t> slots_;  // A channel's place among those of its switch.
};

}  // namespace weft::sm::routing
