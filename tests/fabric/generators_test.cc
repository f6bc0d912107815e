#include <string>
#include <tuple>
#include <vector>

#include "fabric/topology/load.h"
#include "tests/fabric/counts.h"
#include "tests/support/files.h"
#include "tests/support/process.h"
#include "tests/support/status.h"

namespace weft::fabric {
namespace {

TEST(GeneratorsTest, ShapesHaveTheirCounts) {
  for (const auto& [fabric, switches, hosts, cables] :
       std::vector<std::tuple<std::string, int, int, int>>{
           {"star:hosts=3", 1, 3, 3},
           {"star:hosts=127,ports=2", 1, 127, 254},
           {"pair", 0, 2, 1},
           {"pair:ports=2", 0, 2, 2},
           {"fattree:radix=2", 5, 2, 6},
           {"fattree radix=8", 80, 128, 384},
           {"ring:switches=2", 2, 2, 4},
           {"ring:switches=6,hosts=2", 6, 12, 18},
           {"torus:dims=2x3x4", 24, 24, 24 + 3 * 24},
           {"dragonfly:groups=3", 6, 6, 6 + 3 + 3},
           {"dragonfly:groups=9,hosts=2", 36, 72, 72 + 9 * 6 + 36},
           {"dragonfly:groups=5,switches=3", 15, 15, 15 + 5 * 3 + 10},
       }) {
    SCOPED_TRACE(fabric);
    ASSERT_OK_AND_ASSIGN(const Topology topology, LoadFabric(fabric));
    EXPECT_EQ(topology.switch_count(), switches);
    EXPECT_EQ(test::HostCount(topology), hosts);
    EXPECT_EQ(test::CableCount(topology), cables);
    EXPECT_EQ(topology.nodes().front().description, "host0");
  }
}

TEST(GeneratorsTest, TorusWrapsInEachDimension) {
  ASSERT_OK_AND_ASSIGN(const Topology torus, LoadFabric("torus:dims=3x4,rate=2xHDR"));
  const NodeNames names(torus);
  std::vector<std::string> peers;
  for (const PortSpec& port : torus.node(names.Find("switch3").value()).ports) {
    if (port.peer) peers.push_back(names.PortName(*port.peer) + " " + port.rate.text());
  }
  EXPECT_THAT(peers, testing::ElementsAre("host3:1 2xHDR", "switch7:3 2xHDR", "switch11:2 2xHDR",
                                          "switch0:5 2xHDR", "switch2:4 2xHDR"));
}

TEST(GeneratorsTest, FatTreeIsThatOfTheIndependentTool) {
  WEFT_SKIP_WITHOUT_SHARED_DATA();
  const test::TempDir dir;
  const std::string printed = test::RunProgram({test::SharedPath("tools/fattree"), "6"}).out;
  ASSERT_OK_AND_ASSIGN(const Topology theirs, LoadFabric(dir.Write("tree", printed)));
  ASSERT_OK_AND_ASSIGN(const Topology ours, LoadFabric("fattree:radix=6"));
  EXPECT_TRUE(ours.nodes() == theirs.nodes());
}

TEST(GeneratorsTest, MistakesAreExplained) {
  for (const auto& [fabric, message] : std::vector<std::pair<std::string, std::string>>{
           {"", "neither a file nor a generator"},
           {"fatree:radix=4", "did you mean 'fattree'?"},
           {"missing.topo", "missing.topo: cannot read it"},
           {"star", "star: hosts=N is missing"},
           {"star:3", "expected key=value, not '3'"},
           {"star:host=3", "did you mean 'hosts'?"},
           {"star:hosts=0", "hosts must be a number from 1 to 254, not '0'"},
           {"star:hosts=128,ports=2", "from 1 to 127"},
           {"star:hosts=1,hosts=2", "hosts is given twice"},
           {"pair:rate=fast", "as in 4xEDR"},
           {"fattree:radix=5", "radix must be even"},
           {"fattree:radix=254", "limit of 100000 nodes"},
           {"ring:switches=3,hosts=253", "would need 255 ports"},
           {"torus:dims=4x", "each size in dims"},
           {"torus:dims=50000x50000x50000x50000x50000", "limit of 100000 nodes"},
           {"dragonfly:groups=50000", "limit of 100000 nodes"},
       }) {
    EXPECT_THAT(LoadFabric(fabric), test::FailsWith(absl::StatusCode::kInvalidArgument, message));
  }
}

}  // namespace
}  // namespace weft::fabric
