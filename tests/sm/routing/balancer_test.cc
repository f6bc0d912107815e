#include "sm/routing/balancer.h"

#include <gtest/gtest.h>

namespace weft::sm::routing {
namespace {

// Two switches with two cables between them.
Graph TwoCablesBetween(PortNumber hosts_on_first, PortNumber hosts_on_second) {
  Graph graph;
  for (const PortNumber hosts : {hosts_on_first, hosts_on_second}) {
    const SwitchIndex peer = graph.switches.empty() ? 1 : 0;
    Switch& added = graph.switches.emplace_back(
        Switch{.guid = Guid(peer + 1), .links = {{11, peer, 11}, {12, peer, 12}}});
    for (PortNumber port = 0; port <= hosts; ++port) {
      graph.top_lid = Lid(graph.top_lid.value() + 1);
      added.destinations.push_back({graph.top_lid, port, Guid(0x100 + graph.top_lid.value())});
    }
  }
  return graph;
}

// Six routes cross in each direction, but those to one host cannot part.
TEST(BalancerTest, KnowsTheBestLoadWhenHostsDoNotDivideOverCables) {
  const Graph graph = TwoCablesBetween(2, 3);
  const Channels channels(graph);
  const BalancedRoutes routes = Balance(graph, channels, {});
  EXPECT_EQ(routes.max_load, 4);
  EXPECT_TRUE(routes.optimal);
}

// Eight leaves with four hosts each, and two cables from each leaf to each of two spines.
Graph DoublyCabledTree(bool lacks_first_cable) {
  constexpr SwitchIndex kLeaves = 8;
  Graph graph{.switches = std::vector<Switch>(kLeaves + 2)};
  for (SwitchIndex leaf = 0; leaf < kLeaves; ++leaf) {
    for (PortNumber number = 0; number < 4; ++number) {
      graph.top_lid = Lid(graph.top_lid.value() + 1);
      graph.switches[leaf].destinations.push_back(
          {graph.top_lid, static_cast<PortNumber>(number + 1)});
      if (lacks_first_cable && leaf == 0 && number == 0) continue;
      const SwitchIndex spine = kLeaves + number / 2;
      const auto up = static_cast<PortNumber>(11 + number);
      const auto down = static_cast<PortNumber>(1 + 2 * leaf + number % 2);
      graph.switches[leaf].links.push_back({up, spine, down});
      graph.switches[spine].links.push_back({down, leaf, up});
    }
  }
  return graph;
}

TEST(BalancerTest, TheTwinOfALostCableDoesNotTakeAllItsRoutes) {
  const Graph whole = DoublyCabledTree(/*lacks_first_cable=*/false);
  const Channels all_channels(whole);
  const BalancedRoutes first = Balance(whole, all_channels, {});
  ASSERT_EQ(first.max_load, 28);
  const std::vector<std::vector<PortNumber>> tables = first.matrix.Tables();
  Graph graph = DoublyCabledTree(/*lacks_first_cable=*/true);
  for (size_t at = 0; at < tables.size(); ++at) graph.switches[at].previous_table = tables[at];
  const Channels channels(graph);
  // Each spine sends a host's routes down one cable. At best, those of the lost one are split
  // between the two spines, 12 and 16.
  EXPECT_EQ(Balance(graph, channels, {}).max_load, 28 + 16);
}

}  // namespace
}  // namespace weft::sm::routing
