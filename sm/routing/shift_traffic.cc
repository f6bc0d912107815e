#include "sm/routing/shift_traffic.h"

#include <algorithm>
#include <vector>

#include "sm/routing/channels.h"

namespace weft::sm::routing {
namespace {

struct ComputeNode {
  SwitchIndex at;
  Lid lid;
};

// False if the route does not arrive.
bool TraceFlow(const Channels& channels, const Routes& routes, SwitchIndex at, ComputeNode to,
               std::vector<ChannelId>& path) {
  path.clear();
  while (at != to.at) {
    const absl::Span<const Channel> exits = channels.From(at);
    const auto* exit = std::ranges::find(exits, routes.tables[at][to.lid.value()], &Channel::port);
    if (exit == exits.end() || path.size() == channels.switch_count()) return false;
    path.push_back(channels.first(at) + (exit - exits.begin()));
    at = exit->to;
  }
  return true;
}

}  // namespace

uint64_t EstimateShiftBandwidth(const Graph& graph, const Routes& routes) {
  constexpr size_t kMostShifts = 32;
  // A prime above any number of hosts, so that its multiples fall into no pattern of the fabric.
  constexpr size_t kStride = 1'000'003;
  const Channels channels(graph);
  std::vector<ComputeNode> hosts;
  uint64_t least_weight = UINT32_MAX;
  for (SwitchIndex at = 0; at < channels.switch_count(); ++at) {
    for (const LidRange& port : channels.end_ports(at)) {
      if (port.is_host) hosts.push_back({at, port.base});
    }
    for (const Channel& channel : channels.From(at)) {
      least_weight = std::min<uint64_t>(least_weight, channel.weight);
    }
  }
  if (hosts.size() < 2) return kFullBandwidth;

  const size_t shifts = std::min(hosts.size() - 1, kMostShifts);
  uint64_t total = 0;
  std::vector<std::vector<ChannelId>> paths(hosts.size());
  std::vector<bool> arrives(hosts.size());
  for (size_t sample = 1; sample <= shifts; ++sample) {
    std::vector<uint64_t> loads(channels.size());
    for (size_t i = 0; i < hosts.size(); ++i) {
      const ComputeNode to = hosts[(i + sample * kStride) % hosts.size()];
      arrives[i] = TraceFlow(channels, routes, hosts[i].at, to, paths[i]);
      for (const ChannelId id : paths[i]) loads[id] += channels[id].weight;
    }
    for (size_t i = 0; i < hosts.size(); ++i) {
      uint64_t busiest = least_weight;
      for (const ChannelId id : paths[i]) busiest = std::max(busiest, loads[id]);
      if (arrives[i]) total += kFullBandwidth * least_weight / busiest;
    }
  }
  return total / (shifts * hosts.size());
}

}  // namespace weft::sm::routing
