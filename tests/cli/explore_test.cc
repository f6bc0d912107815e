#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/support/files.h"
#include "tests/support/process.h"

namespace weft::test {
namespace {

TEST(ExploreCommand, AFixedRangeOfSeedsPasses) {
  const Finished weft = RunProgram({BuildPath("weft"), "explore", "--json", "--seeds",
                                    "1:" + std::to_string(WEFT_EXPLORED_SEEDS)});
  EXPECT_EQ(weft.status, 0) << weft.out;
  EXPECT_EQ(nlohmann::json::parse(weft.out)["runs"], WEFT_EXPLORED_SEEDS);
}

TEST(ExploreCommand, AFindingIsAFileThatFailsWithNoSeedAndSurvivesAMerge) {
  const TempDir dir;
  const std::string sabotage = dir.Write("sabotage.weft", R"(fabric star hosts=3
sm start on=host0
sleep 1s
send SubnSet.LinearForwardingTable from=host1 to=switch0 port_block=hex:ffffffffffffff)");
  const Finished found = RunProgram({BuildPath("weft"), "explore", sabotage, "--exhaustive", "0",
                                     "--json", "--out", dir.Path("a")});
  ASSERT_EQ(found.status, 1) << found.err;
  const Finished merged = RunProgram(
      {BuildPath("weft"), "explore", "--merge", dir.Path("a"), "--json", "--out", dir.Path("b")});
  EXPECT_EQ(merged.out, found.out);

  const std::string file = nlohmann::json::parse(found.out).at("findings").at(0).at("file");
  const Finished replayed = RunProgram({BuildPath("weft"), "run", dir.Path("b/" + file)});
  EXPECT_EQ(replayed.status, 1);
  EXPECT_THAT(replayed.err, testing::HasSubstr("invariant broken"));
}

}  // namespace
}  // namespace weft::test
