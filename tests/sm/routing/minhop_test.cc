#include "sm/routing/engines/minhop.h"

#include <map>

#include "mad/wire/smp_attributes.h"
#include "tests/support/status.h"

namespace weft::sm::routing {
namespace {

using ::testing::ElementsAre;
using ::testing::Pair;

constexpr PortNumber kHosts = 24;

// Switches 0 and 1, joined through the given ports; LIDs 1 to kHosts are on switch 1.
Graph TwoSwitches(const std::vector<PortNumber>& cables) {
  Graph graph{.switches = std::vector<Switch>(2), .top_lid = Lid(kHosts)};
  for (const PortNumber port : cables) {
    graph.switches[0].links.push_back({port, 1, port});
    graph.switches[1].links.push_back({port, 0, port});
  }
  for (PortNumber host = 1; host <= kHosts; ++host) {
    graph.switches[1].destinations.push_back({Lid(host), host});
  }
  return graph;
}

std::vector<PortNumber> FirstTable(const std::vector<PortNumber>& cables,
                                   const std::vector<PortNumber>& previous = {}) {
  Graph graph = TwoSwitches(cables);
  graph.switches[0].previous_table = previous;
  return RouteMinHop(graph).tables[0];
}

std::map<int, int> LoadByPort(const std::vector<PortNumber>& table) {
  std::map<int, int> load;
  for (size_t lid = 1; lid < table.size(); ++lid) ++load[table[lid]];
  return load;
}

TEST(MinHopTest, SpreadsHostsOverParallelCables) {
  EXPECT_THAT(LoadByPort(FirstTable({31, 32, 254})),
              ElementsAre(Pair(31, 8), Pair(32, 8), Pair(254, 8)));
}

TEST(MinHopTest, MovesOnlyTheRoutesOfALostCable) {
  const std::vector<PortNumber> before = FirstTable({31, 32, 33});
  const std::vector<PortNumber> after = FirstTable({31, 33}, before);
  for (size_t lid = 1; lid <= kHosts; ++lid) {
    EXPECT_EQ(after[lid] == before[lid], before[lid] != 32) << "LID " << lid;
  }
  EXPECT_THAT(LoadByPort(after), ElementsAre(Pair(31, 12), Pair(33, 12)));
}

TEST(MinHopTest, UsesACableThatComesBackAndThenChangesNothing) {
  const std::vector<PortNumber> repaired = FirstTable({31, 32}, FirstTable({31}));
  EXPECT_THAT(LoadByPort(repaired), ElementsAre(Pair(31, 13), Pair(32, 11)));
  EXPECT_EQ(FirstTable({31, 32}, repaired), repaired);
}

TEST(MinHopTest, LeavesNoRouteToAnotherPartOfTheGraph) {
  EXPECT_THAT(LoadByPort(FirstTable({}, {31, 31, 31})), ElementsAre(Pair(mad::kNoRoute, kHosts)));
}

}  // namespace
}  // namespace weft::sm::routing
