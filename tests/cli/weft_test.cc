// The `weft` program as a user runs it.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/support/files.h"
#include "tests/support/process.h"

namespace weft::test {
namespace {

using testing::HasSubstr;

Finished Weft(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), BuildPath("weft"));
  return RunProgram(arguments);
}

class RunCommand : public testing::Test {
 protected:
  TempDir dir_;
  const std::string good_ = dir_.Write(
      "a/good.weft", "title \"<good> \\x1b[2J\"\nfabric pair\nsm start on=host0\nexpect subnet up");
  const std::string failing_ = dir_.Write("a/b/failing.weft", "fabric pair\nexpect mad REQ");
};

TEST_F(RunCommand, ShowsALadderForOneScenarioAndALineEachForMany) {
  const Finished one = Weft({"run", good_});
  EXPECT_EQ(one.status, 0) << one.err;
  EXPECT_THAT(one.out,
              testing::AllOf(HasSubstr("SMPs"), HasSubstr("PASS "), HasSubstr("\\x1b[2J")));
  EXPECT_THAT(one.out, testing::Not(HasSubstr("tear down")));

  const Finished many = Weft({"run", dir_.Path("a"), "--junit", dir_.Path("junit.xml")});
  EXPECT_EQ(many.status, 1);
  EXPECT_THAT(many.out, testing::MatchesRegex("FAIL [^\n]*\nPASS [^\n]*\n1 passed, 1 failed\n"));
  EXPECT_THAT(many.err, testing::StartsWith(failing_ + ":2: expected REQ"));
  EXPECT_THAT(ReadFile(dir_.Path("junit.xml")), HasSubstr("failures=\"1\""));
}

TEST_F(RunCommand, PrintsOnlyJsonOnStandardOutput) {
  const nlohmann::json results =
      nlohmann::json::parse(Weft({"run", "--json", good_, failing_}).out)["scenarios"];
  ASSERT_EQ(results.size(), 2U);
  EXPECT_EQ(results[0]["file"], good_);
  EXPECT_EQ(results[0]["passed"], true);
  EXPECT_GE(results[0]["simulated_seconds"], 120);
  EXPECT_EQ(results[1]["passed"], false);
  EXPECT_EQ(results[1]["simulated_seconds"], 10);
  EXPECT_NE(results[0]["digest"], results[1]["digest"]);
}

TEST_F(RunCommand, RefusesBadUsageAndRunsNothing) {
  const std::string wrong = dir_.Write("wrong.weft", "fabric pair\nmute hots1");
  const std::vector<std::pair<std::vector<std::string>, std::string>> cases = {
      {{"run", good_, wrong}, wrong + ":2: "},
      {{"run", dir_.Path("absent.weft")}, "absent.weft"},
      {{"run", good_, "--sed", "1"}, "did you mean '--seed'?"},
      {{"run", good_, "--seed", "-1"}, "is not a number"},
      {{"run", good_, "--trace", good_}, "would overwrite this scenario"},
      {{"run", good_, failing_, "--pcap", dir_.Path("p")}, "record one scenario"},
      {{"rnu"}, "did you mean 'run'?"},
      {{"sm", "--fabric", "fattre:radix=4", "--once"}, "did you mean 'fattree'?"},
      {{"sm", "--fabric", "pair", "--once", "--on", "hots0"}, "did you mean 'host0'?"},
  };
  for (const auto& [arguments, cause] : cases) {
    const Finished weft = Weft(arguments);
    EXPECT_EQ(weft.status, 2) << cause;
    EXPECT_EQ(weft.out, "") << cause;
    EXPECT_THAT(weft.err, HasSubstr(cause));
  }
}

TEST_F(RunCommand, AFailedWriteIsAnError) {
  for (const char* flag : {"--trace", "--pcap", "--junit"}) {
    EXPECT_EQ(Weft({"run", good_, flag, "/dev/full"}).status, 3) << flag;
  }
}

TEST(SmCommand, BringsUpARealFabricThatAnIndependentCheckAccepts) {
  WEFT_SKIP_WITHOUT_SHARED_DATA();
  const TempDir dir;
  const Finished weft = Weft({"sm", "--fabric", SharedPath("topologies/real/loginoff.topo"),
                              "--once", "--json", "--dump", dir.Path("dump")});
  ASSERT_EQ(weft.status, 0) << weft.err;
  const nlohmann::json found = nlohmann::json::parse(weft.out);
  EXPECT_EQ(found["switches"], 8);
  EXPECT_EQ(found["hosts"], 144);
  EXPECT_EQ(found["links"], 192);
  EXPECT_EQ(found["subnet_up"], true);

  const Finished check = RunProgram({"python3", SharedPath("tools/check_routes"),
                                     dir.Path("dump/fabric.topo"), dir.Path("dump/lfts.dump")});
  ASSERT_EQ(check.status, 0) << check.err;
  EXPECT_EQ(nlohmann::json::parse(check.out)["unreachable_pairs"], 0);
}

}  // namespace
}  // namespace weft::test
