// A graph's links and LIDs, numbered densely for the engines' inner loops.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "sm/routing/engine.h"

namespace weft::sm::routing {

// One direction of a cable between switches. Those that leave one switch are consecutive.
using ChannelId = uint32_t;

struct Channel {
  SwitchIndex from = 0;
  SwitchIndex to = 0;
  ChannelId reverse = 0;
  PortNumber port = 0;  // Of `from`.
  // What one route adds to its load, in inverse proportion to its rate. It is 1 if all links have
  // the same rate.
  uint32_t weight = 1;
};

// The LIDs of one end port.
struct LidRange {
  Lid base;
  int count = 1;
  bool is_host = false;  // Only compute nodes count, since only their traffic is balanced.
};

// The entries that the tables of all switches need. Gaps between LIDs do not count.
uint64_t CountEntries(const Graph& graph);

class Channels {
 public:
  explicit Channels(const Graph& graph);

  size_t size() const { return channels_.size(); }
  size_t switch_count() const { return hosts_.size(); }
  const Channel& operator[](ChannelId id) const { return channels_[id]; }

  // The first that leaves `at`. Takes switch_count() too, for which it gives size().
  ChannelId first(SwitchIndex at) const { return first_[at]; }
  absl::Span<const Channel> From(SwitchIndex at) const {
    return {channels_.data() + first_[at], first_[at + 1] - first_[at]};
  }

  absl::Span<const LidRange> end_ports(SwitchIndex at) const { return end_ports_[at]; }
  uint32_t hosts(SwitchIndex at) const { return hosts_[at]; }

  // Whether it has hundreds of switches and long routes, as a large torus does.
  bool is_large_mesh() const { return is_large_mesh_; }

  // Those of `ids` that have the highest rate. The result may point into `buffer`.
  absl::Span<const ChannelId> Fastest(absl::Span<const ChannelId> ids,
                                      std::vector<ChannelId>& buffer) const;

 private:
  void WeighByRate(const Graph& graph);

  std::vector<Channel> channels_;
  std::vector<ChannelId> first_;
  std::vector<std::vector<LidRange>> end_ports_;
  std::vector<uint32_t> hosts_;
  bool has_mixed_rates_ = false;
  bool is_large_mesh_ = false;
};

}  // namespace weft::sm::routing
