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

}  // namespace
}  // namespace weft::sm::routing
