// Where `weft sm` takes its options from.
#include <gmock/gmock.h>

#include "tests/support/files.h"
#include "tests/support/process.h"

namespace weft::test {
namespace {

using testing::HasSubstr;

Finished SmOnStar(std::vector<std::string> flags) {
  flags.insert(flags.begin(), {BuildPath("weft"), "sm", "--fabric", "star:hosts=3", "--once"});
  return RunProgram(flags);
}

TEST(SmFlags, FlagsOverrideTheConfigFile) {
  const TempDir dir;
  const std::string config = dir.Write("opensm.conf", "routing_engine updn\nlmc 2\n");
  EXPECT_THAT(SmOnStar({"--config", config}).out, HasSubstr("updn routing"));
  EXPECT_THAT(SmOnStar({"--config", config, "--routing", "minhop", "--dump", dir.path()}).out,
              HasSubstr("minhop routing"));
  EXPECT_THAT(ReadFile(dir.Path("fabric.topo")), HasSubstr("lmc 2"));
}

TEST(SmFlags, ABadFileIsExit2WithItsLine) {
  const TempDir dir;
  const std::string bad = dir.Write("bad", "\nlmc many\n");
  for (const char* flag : {"--config", "--partitions", "--root-guids"}) {
    const Finished refused = SmOnStar({flag, bad});
    EXPECT_EQ(refused.status, 2) << flag;
    EXPECT_THAT(refused.err, HasSubstr(bad + ":2: "));
  }
}

TEST(SmFlags, ADryRunPassesWithTheSubnetStillDown) {
  const Finished dry = SmOnStar({"--dry-run", "--json"});
  EXPECT_EQ(dry.status, 0) << dry.err;
  EXPECT_THAT(dry.out, HasSubstr("\"subnet_up\": false"));
}

}  // namespace
}  // namespace weft::test
