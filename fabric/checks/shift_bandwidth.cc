#include "fabric/checks/shift_bandwidth.h"

#include <algorithm>
#include <tuple>
#include <vector>

#include "fabric/checks/switch_graph.h"

namespace weft::fabric {
namespace {

struct ShiftHost {
  Guid switch_guid;
  PortNumber switch_port = 0;
  SwitchIndex entry = 0;
  Lid lid;
};

std::vector<ShiftHost> HostsInShiftOrder(const Topology& topology, const SwitchGraph& graph) {
  std::vector<ShiftHost> hosts;
  for (const PortRef end : topology.EndPorts()) {
    const PortSpec& port = topology.port(end);
    if (end.port == 0 || !IsUnicast(port.lid)) continue;
    const SwitchIndex entry = graph.IndexOf(port.peer->node);
    if (entry == kNotASwitch) continue;
    hosts.push_back({topology.node(port.peer->node).guid, port.peer->port, entry, port.lid});
  }
  std::ranges::sort(hosts, {}, [](const ShiftHost& host) {
    return std::tuple(host.switch_guid, host.switch_port, host.entry);
  });
  return hosts;
}

// A route that circles is cut off once it must have come round.
void AppendRoute(const SwitchGraph& graph, const ForwardingTables& tables, SwitchIndex at, Lid lid,
                 std::vector<Channel>& channels) {
  for (size_t hops = 0; hops < graph.switch_count(); ++hops) {
    const std::optional<Channel> exit = graph.ChannelOf(at, tables.OutputPort(graph.node(at), lid));
    if (!exit || graph.receiver(*exit) == kNotASwitch) return;
    channels.push_back(*exit);
    at = graph.receiver(*exit);
  }
}

}  // namespace

ShiftBandwidth MeasureShiftBandwidth(const Topology& topology, const ForwardingTables& tables) {
  constexpr size_t kMostFlows = size_t{2048} * 2048;
  // The multiples of a prime above any number of hosts are all the shifts, in no pattern of the
  // fabric.
  constexpr size_t kStride = 1'000'003;
  const SwitchGraph graph(topology);
  const std::vector<ShiftHost> hosts = HostsInShiftOrder(topology, graph);
  const size_t count = hosts.size();
  if (count < 2) return {};

  const size_t shifts = std::min(count - 1, kMostFlows / count);
  std::vector<uint64_t> flows_by_sharers(count + 1);
  std::vector<uint32_t> loads(graph.channel_count());
  std::vector<Channel> channels;  // Of all the flows of one shift, one flow after the other.
  std::vector<size_t> ends(count);
  for (size_t sample = 1; sample <= shifts; ++sample) {
    const size_t shift = sample * kStride % count;
    channels.clear();
    for (size_t i = 0; i < count; ++i) {
      AppendRoute(graph, tables, hosts[i].entry, hosts[(i + shift) % count].lid, channels);
      ends[i] = channels.size();
    }
    for (const Channel channel : channels) ++loads[channel];
    for (size_t next = 0; const size_t end : ends) {
      uint32_t sharers = 1;
      for (; next < end; ++next) sharers = std::max(sharers, loads[channels[next]]);
      ++flows_by_sharers[std::min<size_t>(sharers, count)];
    }
    for (const Channel channel : channels) loads[channel] = 0;
  }
  double total = 0;
  for (size_t sharers = 1; sharers <= count; ++sharers) {
    total += static_cast<double>(flows_by_sharers[sharers]) / static_cast<double>(sharers);
  }
  return {.share = total / static_cast<double>(shifts * count),
          .shifts = shifts,
          .is_sampled = shifts < count - 1};
}

}  // namespace weft::fabric
