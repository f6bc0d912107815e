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
      ranges.push_back({.base = destinations[i].lid, .is_host = destinations[i].port != 0});
    }
  }
  return ranges;
}

}  // namespace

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
}

}  // namespace weft::sm::routing
