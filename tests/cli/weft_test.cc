// The `weft` program as a user runs it.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/cli/weft_program.h"

namespace weft::test {
namespace {

using testing::HasSubstr;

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
  const std::string fabric =
      dir_.Write("two.net", "Hca 1 \"a\"\n[1] \"b\"[1]\n\nHca 1 \"b\"\n[1] \"a\"[1]\n");
  const std::string partitions = dir_.Write("p.conf", "Default=0x7fff: ALL=full;\n");
  const std::string config = dir_.Write("opensm.conf", "partition_config_file p.conf\n");
  const std::vector<std::pair<std::vector<std::string>, std::string>> cases = {
      {{"run", good_, wrong}, wrong + ":2: "},
      {{"run", dir_.Path("absent.weft")}, "absent.weft"},
      {{"run", good_, "--sed", "1"}, "did you mean '--seed'?"},
      {{"run", good_, "--seed", "-1"}, "is not a number"},
      {{"run", good_, "--trace", good_}, "would overwrite an input"},
      {{"sm", "--fabric", fabric, "--once", "--trace", fabric}, "would overwrite an input"},
      {{"sm", "--fabric", "pair", "--config", config, "--once", "--pcap", config}, "an input"},
      {{"sm", "--fabric", "pair", "--config", config, "--once", "--pcap", partitions}, "an input"},
      {{"explore", "--fabric", "-", "--seeds", "1:1"}, "cannot be standard input"},
      {{"exec", "--fabric", fabric, "--html", fabric, "--", "true"}, "would overwrite an input"},
      {{"sm", "--fabric", "pair", "--once", "--pcap", dir_.Path("p"), "--html", dir_.Path("./p")},
       "two outputs"},
      {{"explore", "--seeds", "1:1", "--jobs", "0"}, "'0' is not a number from 1 to 256"},
      {{"run", good_, failing_, "--pcap", dir_.Path("p")}, "record one scenario"},
      {{"run", good_, "--pcap", dir_.Path("p"), "--junit", dir_.Path("./p")}, "two outputs"},
      {{"run", "no-such-name", wrong}, wrong + ":2: "},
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
  for (const char* flag : {"--trace", "--pcap", "--html", "--junit"}) {
    EXPECT_EQ(Weft({"run", good_, flag, "/dev/full"}).status, 3) << flag;
  }
}

TEST_F(RunCommand, ANodesControlCharactersReachNeitherTheTerminalNorJUnit) {
  dir_.Write("odd.net",
             "Hca 1 \"a\x1b[2J\x07\"\n[1] \"b\"[1]\n\nHca 1 \"b\"\n[1] \"a\x1b[2J\x07\"[1]\n");
  const std::string odd = dir_.Write(
      "odd.weft",
      "fabric file path=odd.net\ndrop *.* to=b\nsm start on=\"a\\x1b[2J\\x07\"\nexpect mad REQ");
  const Finished run = Weft({"run", odd, "--junit", dir_.Path("j.xml"), "--trace", dir_.Path("t")});
  EXPECT_EQ(run.status, 1) << run.err;
  for (const std::string& text :
       {run.out, run.err, ReadFile(dir_.Path("j.xml")), Weft({"trace", "show", dir_.Path("t")}).out,
        Weft({"trace", "why", dir_.Path("t")}).out}) {
    EXPECT_THAT(text, HasSubstr("a\\x1b[2J\\x07"));
    EXPECT_EQ(text.find_first_of("\x1b\x07"), std::string::npos) << text;
  }
}

TEST(Library, IsListedAndFoundByName) {
  EXPECT_THAT(Weft({"list", "RTU", "repeats"}).out, testing::StartsWith("lost-rtu "));
  EXPECT_EQ(
      Weft({"run", "-q", "lost-rtu", "rtu-lost-rep-retried", "cm/rtu-lost-rep-retried"}).status, 0);
  const Finished misspelt = Weft({"run", "lost-rut"});
  EXPECT_EQ(misspelt.status, 2);
  EXPECT_THAT(misspelt.err, HasSubstr("did you mean 'lost-rtu'?"));
}

TEST(SmCommand, RefusesAFabricThatNeedsMoreLidsThanExist) {
  const Finished weft = Weft({"sm", "--fabric", "fattree:radix=12", "--lmc", "7", "--once"});
  EXPECT_EQ(weft.status, 1);
  EXPECT_THAT(weft.err,
              HasSubstr("needs 55476 LIDs at LMC 7, which do not fit into the 49151 that exist"));
  EXPECT_THAT(weft.out, HasSubstr("links; not routed; "));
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
