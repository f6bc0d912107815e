// Our SM and Transport on ibsim through the real libibumad, judged by the stock tools.
#include "tests/interop/ibsim.h"

#include <gmock/gmock.h>

#include <csignal>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "fabric/checks/route_check.h"
#include "fabric/topology/load.h"
#include "mad/support/text.h"
#include "tests/fabric/counts.h"
#include "tests/support/status.h"

namespace weft::test {
namespace {

using testing::HasSubstr;
using testing::Not;

size_t CountOf(const std::string& text, const std::string& part) {
  return std::vector<std::string>(absl::StrSplit(text, part)).size() - 1;
}

fabric::ForwardingTables ParseDumpFts(const std::string& text, const fabric::Topology& topology) {
  const fabric::NodeNames names(topology);
  fabric::ForwardingTables tables(topology.nodes().size());
  NodeId node;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    const std::vector<std::string> words = absl::StrSplit(line, ' ', absl::SkipEmpty());
    if (const auto guid = std::ranges::find(words, "guid"); guid != words.end()) {
      node = names.Find(guid[1]).value();
    } else if (absl::StartsWith(line, "0x")) {
      const size_t lid = ParseNumber(words[0]).value();
      tables[node].resize(std::max(tables[node].size(), lid + 1), fabric::kNoRoute);
      tables[node][lid] = static_cast<PortNumber>(std::stoi(words[1]));
    }
  }
  return tables;
}

class SmOnIbsim : public testing::Test {
 protected:
  static std::vector<std::string> Sm(std::vector<std::string> flags) {
    flags.insert(flags.begin(),
                 {BuildPath("weft"), "sm", "--backend", "umad", "--ca", Ibsim::kAdapter});
    return flags;
  }

  std::string Tool(std::vector<std::string> argv) const {
    argv.insert(argv.begin() + 1, {"-C", Ibsim::kAdapter});
    const Finished tool = ibsim_.Run("host5", argv);
    EXPECT_EQ(tool.status, 0) << argv[0] << ": " << tool.err;
    return tool.out;
  }

  // The fabric that ibnetdiscover finds, with its LIDs.
  fabric::Topology Discover() const {
    return fabric::LoadFabric(dir_.Write("found.topo", Tool({"ibnetdiscover"}))).value();
  }

  void ExpectEveryPortActiveAndEveryPairReachable() const {
    const size_t cables = test::CableCount(ibsim_.topology());
    EXPECT_EQ(CountOf(Tool({"iblinkinfo"}), "Active/"), 2 * cables);
    const fabric::Topology found = Discover();
    EXPECT_EQ(test::CableCount(found), cables);
    const fabric::RouteReport report =
        fabric::CheckRoutes(found, ParseDumpFts(Tool({"dump_fts"}), found));
    EXPECT_EQ(report.host_pairs.pairs, 16 * 15);
    EXPECT_THAT(report.host_pairs.examples, testing::IsEmpty());
    EXPECT_TRUE(report.all_reachable());
  }

  fabric::PortRef PortOf(const std::string& host) const {
    return {fabric::NodeNames(ibsim_.topology()).Find(host).value(), 1};
  }

  const TempDir dir_;
  Ibsim ibsim_{fabric::LoadFabric("fattree:radix=4").value()};
};

TEST_F(SmOnIbsim, BringsUpAFatTreeReroutesAndStopsCleanly) {
  const std::string pcap = dir_.Path("sm.pcap");
  const auto sm = ibsim_.Start("host0", Sm({"--pcap", pcap, "--trace", dir_.Path("sm.trace")}));
  ASSERT_TRUE(sm->WaitForOutput("subnet up: 20 switches, 16 hosts, 48 links"));
  ExpectEveryPortActiveAndEveryPairReachable();
  EXPECT_THAT(Tool({"sminfo"}), HasSubstr("SMINFO_MASTER"));

  // An uplink of the last host's leaf.
  ibsim_.Unlink({ibsim_.topology().port(PortOf("host15")).peer->node, 4});
  ASSERT_TRUE(sm->WaitForOutput("subnet up: 20 switches, 16 hosts, 47 links"));
  EXPECT_THAT(sm->err(), HasSubstr("trap 128"));
  ExpectEveryPortActiveAndEveryPairReachable();

  sm->Signal(SIGTERM);
  ASSERT_EQ(sm->Wait(), 0) << sm->output();
  EXPECT_THAT(sm->err(), testing::ContainsRegex("[0-9]{4}-[-0-9]{5} [:.0-9]{12} sm: .*STOPPED"));
  ExpectEveryPortActiveAndEveryPairReachable();
  const std::string frames = RunProgram({"tshark", "-r", pcap}).out;
  EXPECT_THAT(frames, testing::AllOf(HasSubstr("SubnSet(LinearForwardingTable)"),
                                     HasSubstr("SubnGetResp(NodeInfo)"), HasSubstr("SubnTrap(")));
}

TEST_F(SmOnIbsim, SighupSweepsAtOnce) {
  const auto sm = ibsim_.Start("host0", Sm({}));
  ASSERT_TRUE(sm->WaitForOutput("subnet up"));
  // The port's SM LID raises no trap, and no light sweep reads it.
  const auto sm_lid = [this] {
    const std::string info = Tool({"smpquery", "portinfo", "-D", "0"});
    return info.substr(info.find("SMLid"), info.find("CapMask") - info.find("SMLid"));
  };
  const std::string right = sm_lid();
  Tool({"ibportstate", "-D", "0", "1", "smlid", "999"});
  ASSERT_NE(sm_lid(), right);
  sm->Signal(SIGHUP);
  ASSERT_TRUE(sm->WaitForOutput("SIGHUP: the files have been read again; sweeping"));
  EXPECT_TRUE(Eventually([&] { return sm_lid() == right; }));
  sm->Signal(SIGINT);
  EXPECT_EQ(sm->Wait(), 0) << sm->output();
}

TEST_F(SmOnIbsim, ADryRunSetsNothing) {
  const Finished dry = ibsim_.Run("host0", Sm({"--dry-run", "--json"}));
  EXPECT_EQ(dry.status, 0) << dry.err;
  EXPECT_THAT(dry.out, testing::AllOf(testing::StartsWith("{"), HasSubstr("\"links\": 48,"),
                                      HasSubstr("\"subnet_up\": false")));
  EXPECT_EQ(CountOf(Tool({"iblinkinfo"}), "Initialize/"), 2 * 48);
  EXPECT_THAT(Tool({"dump_fts"}), Not(HasSubstr("\n0x")));
}

TEST_F(SmOnIbsim, KeepsTheLidsThatItFindsAndGivesWayToAMaster) {
  ASSERT_EQ(ibsim_.Run("host15", Sm({"--once"})).status, 0);
  const fabric::Topology before = Discover();
  const auto master = ibsim_.Start("host0", Sm({"--priority", "5"}));
  ASSERT_TRUE(master->WaitForOutput("subnet up"));
  EXPECT_TRUE(Discover().nodes() == before.nodes());

  const auto standby = ibsim_.Start("host9", Sm({}));
  ASSERT_TRUE(standby->WaitForOutput("STANDBY"));
  EXPECT_THAT(standby->err(), Not(HasSubstr("MASTER")));
  standby->Signal(SIGTERM);
  EXPECT_EQ(standby->Wait(), 0) << standby->output();
}

TEST_F(SmOnIbsim, APortThatIsMissingOrDownIsExit3) {
  const Finished missing = ibsim_.Run("host0", Sm({"--port", "2"}));
  EXPECT_EQ(missing.status, 3);
  EXPECT_THAT(missing.err, HasSubstr("choose one of: ibsim0 port 1"));

  ibsim_.Unlink(PortOf("host0"));
  const Finished down = ibsim_.Run("host0", Sm({"--json"}));
  EXPECT_EQ(down.status, 3);
  EXPECT_THAT(down.out, HasSubstr("ibsim0 port 1 is down; check its cable"));
}

TEST_F(SmOnIbsim, FlagsThatDoNotFitTheBackendAreExit2) {
  for (const std::string flag : {"--fabric", "--on", "--dump", "--seed"}) {
    const Finished refused = ibsim_.Run("host0", Sm({flag, "1"}));
    EXPECT_EQ(refused.status, 2);
    EXPECT_THAT(refused.err, HasSubstr(flag + " is for a simulated fabric"));
  }
  const Finished implied = ibsim_.Run("host0", {BuildPath("weft"), "sm", "--ca", Ibsim::kAdapter});
  EXPECT_EQ(implied.status, 2);
  EXPECT_THAT(implied.err, HasSubstr("add --backend umad"));
}

TEST_F(SmOnIbsim, TheTransportKeepsTheRulesThatIbsimCanShow) {
  ASSERT_EQ(ibsim_.Run("host0", Sm({"--once"})).status, 0);
  // For the others it would have to keep all 256 bytes, time sends out, answer unclaimed requests,
  // check directed routes and survive the end of an agent.
  const std::vector<std::string> rules = {"*.RegistrationIsExclusive*",
                                          "*.SendWithNoTimeout*",
                                          "*.TidIsBusy*",
                                          "*.RmppSegments*",
                                          "*.Loopback*",
                                          "*.CallbackMayDestroy*"};
  const Finished contract = ibsim_.Run(
      "host0", {BuildPath("umad_contract"), "--gtest_filter=" + absl::StrJoin(rules, ":")},
      {.environment = {{"WEFT_NEAR_CA", Ibsim::kAdapter}, {"WEFT_FAR_CA", Ibsim::kAdapter}}});
  EXPECT_THAT(contract.out, HasSubstr(absl::StrCat("[  PASSED  ] ", rules.size(), " tests")))
      << contract.err;
}

}  // namespace
}  // namespace weft::test
