// One's own routing engine in the real SM.
#include <deque>
#include <vector>

#include "fixture/fabric_test.h"
#include "mad/wire/smp_attributes.h"
#include "sm/routing/engine.h"

namespace {

namespace routing = weft::sm::routing;
using weft::fixture::Ok;
using weft::fixture::Simulation;

// Shortest paths, with no thought for balance or for credit loops.
class FirstShortestPath final : public routing::Engine {
 public:
  absl::StatusOr<routing::Routes> Route(const routing::Graph& graph) const override {
    routing::Routes routes;
    routes.tables.assign(graph.switches.size(),
                         std::vector(graph.top_lid.value() + 1, weft::mad::kNoRoute));
    for (routing::SwitchIndex target = 0; target < graph.switches.size(); ++target) {
      for (const routing::Destination& destination : graph.switches[target].destinations) {
        const size_t lid = destination.lid.value();
        routes.tables[target][lid] = destination.port;
        for (std::deque<routing::SwitchIndex> open = {target}; !open.empty(); open.pop_front()) {
          for (const routing::Link& link : graph.switches[open.front()].links) {
            if (routes.tables[link.peer][lid] != weft::mad::kNoRoute) continue;
            routes.tables[link.peer][lid] = link.peer_port;
            open.push_back(link.peer);
          }
        }
      }
    }
    return routes;
  }
};

using OwnEngine = weft::fixture::FabricTest;

TEST_F(OwnEngine, RoutesRoundAPulledCable) {
  const FirstShortestPath engine;
  const auto added = routing::AddEngine("first", engine);
  ASSERT_TRUE(Ok(added));
  Simulate("fattree:radix=4", [](Simulation& fabric) {
    EXPECT_TRUE(Ok(fabric.Run(R"(
      sm start on=host0 routing=first
      expect subnet up
      link down core0:1
      sleep 1s
      expect subnet up
      expect routes engine=first credit_loops=any)")));
  });
}

}  // namespace
