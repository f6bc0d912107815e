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

TEST(SmFlags, OpenSmsFlagsWork) {
  const TempDir dir;
  const Finished run =
      SmOnStar({"-g", "2c9030000000d", "-R", "ar_ftree,updn", "-l", "1", "-p", "3", "-s", "5", "-t",
                "100", "-Q", "-z", "-f", dir.Path("log"), "--dump", dir.path()});
  EXPECT_EQ(run.status, 0) << run.err;
  EXPECT_THAT(run.out, HasSubstr("updn routing"));
  EXPECT_THAT(run.err, HasSubstr("Weft has no routing_engine 'ar_ftree'"));
  EXPECT_THAT(run.err, testing::Not(HasSubstr("subnet up")));
  EXPECT_THAT(ReadFile(dir.Path("log")), HasSubstr("subnet up"));
  EXPECT_THAT(ReadFile(dir.Path("fabric.topo")), HasSubstr("lmc 1"));
  EXPECT_THAT(SmOnStar({"--sm_sl", "16"}).err, HasSubstr("--sm_sl: sm_sl takes 0 to 15"));
}

TEST(SmFlags, OpenSmsOtherFlagsGetALineEach) {
  const Finished run = SmOnStar({"-d2", "-d0", "--scatter-ports", "8", "--perfmgr", "-vv"});
  EXPECT_EQ(run.status, 0) << run.err;
  for (const char* option : {"ignore_other_sm TRUE", "scatter_ports 8", "perfmgr TRUE"}) {
    EXPECT_THAT(run.err, HasSubstr(std::string("cannot honour '") + option));
  }
  EXPECT_EQ(SmOnStar({"-d4"}).status, 2);
}

TEST(SmFlags, TheLogDoesNotReplaceAnInput) {
  const TempDir dir;
  const std::string rules = "A=1 : ALL=full;\n";
  const std::string path = dir.Write("p.conf", rules);
  EXPECT_EQ(SmOnStar({"-P", path, "-e", "-f", path}).status, 2);
  EXPECT_EQ(ReadFile(path), rules);
}

TEST(SmFlags, ASimulationLeavesTheLogOfTheRealSmAlone) {
  const TempDir dir;
  const std::string log = dir.Write("real.log", "kept\n");
  const std::string config = dir.Write("o.conf", "log_file real.log\naccum_log_file FALSE\n");
  EXPECT_EQ(SmOnStar({"-F", config}).status, 0);
  EXPECT_EQ(ReadFile(log), "kept\n");
}

TEST(SmFlags, ASubnetWithNodesOutOfReachIsNotUp) {
  const Finished run =
      RunProgram({BuildPath("weft"), "sm", "--fabric", "ring:switches=130", "--once"});
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.out, HasSubstr("Subnet not up"));
}

TEST(SmFlags, ADryRunPassesWithTheSubnetStillDown) {
  const Finished dry = SmOnStar({"--dry-run", "--json"});
  EXPECT_EQ(dry.status, 0) << dry.err;
  EXPECT_THAT(dry.out, HasSubstr("\"subnet_up\": false"));
}

TEST(SmFlags, TheSharedCasesPass) {
  WEFT_SKIP_WITHOUT_SHARED_DATA();
  const Finished run = RunProgram({BuildPath("weft"), "run", SharedPath("cases/sm")});
  EXPECT_EQ(run.status, 0) << run.out << run.err;
  EXPECT_THAT(run.out, HasSubstr("qos-policy.weft"));
}

}  // namespace
}  // namespace weft::test
