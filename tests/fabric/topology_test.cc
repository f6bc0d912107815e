#include "fabric/topology/topology.h"

#include "fabric/topology/shapes.h"
#include "tests/fabric/counts.h"
#include "tests/support/status.h"

namespace weft::fabric {
namespace {

using test::FailsWith;

TEST(TopologyTest, DisconnectFreesBothEnds) {
  Topology star = MakeStar(2, 2, {});
  star.Disconnect({NodeId(0), 1});
  EXPECT_EQ(test::CableCount(star), 3);
  EXPECT_FALSE(star.port({NodeId(2), 1}).peer);
  EXPECT_EQ(star.FirstCabledHostPort(), (PortRef{NodeId(0), 2}));
  EXPECT_EQ(star.EndPorts(),
            (std::vector<PortRef>{{NodeId(0), 2}, {NodeId(1), 1}, {NodeId(1), 2}, {NodeId(2), 0}}));
}

TEST(NodeNamesTest, NamesByUniqueDescriptionOrByGuid) {
  Topology topology;
  uint64_t guid = 0;
  for (const char* description : {"login 1", "twin", "twin"}) {
    guid += 0x10;
    topology.Add(
        {.guid = Guid(guid), .description = description, .ports = {{}, {.guid = Guid(guid + 1)}}});
  }
  const NodeNames names(topology);
  EXPECT_THAT(names.all(),
              testing::ElementsAre("login 1", "0x0000000000000020", "0x0000000000000030"));
  EXPECT_EQ(names.PortName({NodeId(0), 1}), "\"login 1\":1");
  EXPECT_EQ(names.Find("login 1").value(), NodeId(0));
  EXPECT_EQ(names.Find("0x20").value(), NodeId(1));
  EXPECT_EQ(names.Find("0x31").value(), NodeId(2));
  EXPECT_THAT(names.Find("twin"), FailsWith(absl::StatusCode::kInvalidArgument,
                                            "by its GUID: 0x0000000000000020, 0x0000000000000030"));
  EXPECT_THAT(names.Find("logni 1"),
              FailsWith(absl::StatusCode::kInvalidArgument, "did you mean 'login 1'?"));
}

}  // namespace
}  // namespace weft::fabric
