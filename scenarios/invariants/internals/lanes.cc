#include "scenarios/invariants/internals/lanes.h"

#include <algorithm>
#include <array>
#include <bitset>
#include <numeric>

#include "sm/subnet.h"

namespace weft::scenarios {
namespace {

using LanesBySl = std::array<uint8_t, 16>;
using SlSet = std::bitset<16>;

void MergeSharers(const mad::SlToVlTable& map, SlSet sls, LanesBySl& lanes) {
  const auto vl_of = [&](size_t sl) { return (map.bytes[sl / 2] >> (sl % 2 == 0 ? 4 : 0)) & 0xf; };
  for (size_t sl = 1; sl < sls.size(); ++sl) {
    for (size_t lower = 0; sls[sl] && lower < sl; ++lower) {
      if (!sls[lower] || vl_of(sl) != vl_of(lower)) continue;
      const auto [kept, merged] = std::minmax({lanes[lower], lanes[sl]});
      std::ranges::replace(lanes, merged, kept);
    }
  }
}

LanesBySl FindLanesBySl(const fabric::Fabric& fabric, const sm::Subnet& subnet, SlSet sls) {
  LanesBySl lanes;
  std::iota(lanes.begin(), lanes.end(), 0);
  const std::vector<fabric::NodeSpec>& nodes = fabric.topology().nodes();
  const auto is_managed_switch = [&](NodeId node) {
    return nodes[node.value()].is_switch() && subnet.FindNode(nodes[node.value()].guid);
  };
  for (uint32_t index = 0; index < nodes.size(); ++index) {
    const NodeId node(index);
    if (!is_managed_switch(node)) continue;
    for (PortNumber number = 1; number <= nodes[index].port_count(); ++number) {
      const fabric::Port& exit = fabric.port({node, number});
      if (!exit.link_up() || !is_managed_switch(exit.peer->node)) continue;
      // A map that was never written keeps the SLs apart.
      for (const mad::SlToVlTable& map : exit.tables().sl_to_vl) MergeSharers(map, sls, lanes);
    }
  }
  return lanes;
}

}  // namespace

fabric::LaneOfRoute LanesOfPaths(const fabric::Fabric& fabric, const sm::SubnetManager& sm) {
  const sm::Subnet* subnet = sm.subnet();
  if (subnet == nullptr || subnet->lanes() <= 1) return nullptr;
  SlSet sls((1U << subnet->lanes()) - 1);
  for (const auto& [mlid, sl] : subnet->group_sls()) sls.set(sl);
  return [&fabric, subnet, lanes = FindLanesBySl(fabric, *subnet, sls)](fabric::PortRef source,
                                                                        Lid destination) {
    if (!IsUnicast(destination)) {
      const auto group = subnet->group_sls().find(destination);
      return lanes[group == subnet->group_sls().end() ? 0 : group->second];
    }
    const std::optional<sm::PortRef> known = subnet->FindPort(fabric.port(source).guid);
    return lanes[known ? subnet->PathSl(*known, destination) : 0];
  };
}

}  // namespace weft::scenarios
