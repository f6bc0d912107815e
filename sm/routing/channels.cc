#include "sm/routing/channels.h"

#include <algorithm>

#include "mad/support/check.h"

namespace weft::sm::routing {
namespace {

std::vector<LidRange> RangesOf(const std::vector<Destination>& destinations) {
  std::vector<LidRange> ranges;
  for (size_t i = 0; i < destinations.size(); ++i) {
    if (i > 0 && destinations[i].port == destinations[i - 1].port) {
      ++ranges.back().count;
    } else {
      const Destination& first = destinations[i];
      ranges.push_back({.base = first.lid, .is_host = first.port != 0 && first.is_compute_node});
    }
  }
  return ranges;
}

// The hops from the first switch to the farthest that it reaches.
uint32_t DepthOf(const Graph& graph) {
  std::vector<uint32_t> depths(graph.switches.size(), UINT32_MAX);
  std::vector<SwitchIndex> queue = {0};
  depths[0] = 0;
  for (size_t next = 0; next < queue.size(); ++next) {
    for (const Link& link : graph.switches[queue[next]].links) {
      if (depths[link.peer] != UINT32_MAX) continue;
      depths[link.peer] = depths[queue[next]] + 1;
      queue.push_back(link.peer);
    }
  }
  return depths[queue.back()];
}

}  // namespace

uint64_t CountEntries(const Graph& graph) {
  uint64_t lids = 0;
  for (const Switch& node : graph.switches) lids += node.destinations.size();
  return lids * graph.switches.size();
}

Channels::Channels(const Graph& graph) : first_{0} {
  for (const Switch& node : graph.switches) {
    first_.push_back(first_.back() + node.links.size());
    end_ports_.push_back(RangesOf(node.destinations));
    hosts_.push_back(std::ranges::count(end_ports_.back(), true, &LidRange::is_host));
  }
  channels_.reserve(first_.back());
  for (SwitchIndex from = 0; from < graph.switches.size(); ++from) {
    for (const Link& link : graph.switches[from].links) {
      const std::vector<Link>& far = graph.switches[link.peer].links;
      const auto back = std::ranges::lower_bound(far, link.peer_port, {}, &Link::port);
      WEFT_CHECK(back != far.end() && back->peer == from, "a graph has both ends of each cable");
      const auto reverse = static_cast<ChannelId>(first_[link.peer] + (back - far.begin()));
      channels_.push_back({from, link.peer, reverse, link.port});
    }
  }
  WeighByRate(graph);
  // No fat tree of up to five levels is deeper, and no dragonfly.
  constexpr uint32_t kDeepestTree = 8;
  constexpr size_t kManySwitches = 512;
  is_large_mesh_ = switch_count() >= kManySwitches && DepthOf(graph) > kDeepestTree;
}

void Channels::WeighByRate(const Graph& graph) {
  // The weight of the fastest links. It is large enough to tell close rates apart.
  constexpr uint64_t kLeastWeight = 16;
  constexpr uint64_t kMostWeight = 1 << 15;
  uint32_t fastest = 0;
  uint32_t slowest = UINT32_MAX;
  for (const Switch& node : graph.switches) {
    for (const Link& link : node.links) {
      fastest = std::max(fastest, link.mbps);
      if (link.mbps != 0) slowest = std::min(slowest, link.mbps);
    }
  }
  has_mixed_rates_ = slowest < fastest;
  if (!has_mixed_rates_) return;
  for (ChannelId id = 0; const Switch& node : graph.switches) {
    for (const Link& link : node.links) {
      const uint64_t mbps = link.mbps == 0 ? fastest : link.mbps;
      channels_[id++].weight = std::min((kLeastWeight * fastest + mbps / 2) / mbps, kMostWeight);
    }
  }
}

absl::Span<const ChannelId> Channels::Fastest(absl::Span<const ChannelId> ids,
                                              std::vector<ChannelId>& buffer) const {
  if (!has_mixed_rates_) return ids;
  uint32_t least = UINT32_MAX;
  for (const ChannelId id : ids) least = std::min(least, channels_[id].weight);
  buffer.clear();
  for (const ChannelId id : ids) {
    if (channels_[id].weight == least) buffer.push_back(id);
  }
  return buffer;
}

}  // namespace weft::sm::routing
