// Which channels wait for which on one lane, kept free of cycles as routes are added.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "sm/routing/channels.h"

namespace weft::sm::routing {

// A route takes the second channel right after the first.
using Turn = std::pair<ChannelId, ChannelId>;

class LaneDependencies {
 public:
  explicit LaneDependencies(size_t channel_count);

  // Adds all of `turns`, or none if they would close a cycle.
  bool TryAdd(absl::Span<const Turn> turns);

 private:
  bool MakeRoomFor(Turn turn);

  std::vector<std::vector<ChannelId>> successors_;
  // A topological order, and its inverse. A turn that agrees with it needs no search.
  std::vector<ChannelId> order_;
  std::vector<uint32_t> places_;
  std::vector<bool> found_;
};

}  // namespace weft::sm::routing
