// Debian's OpenSM and infiniband-diags, unchanged, on our fabric.
#include <gmock/gmock.h>

#include <csignal>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "tests/support/served_fabric.h"

namespace weft::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

int Occurrences(const std::string& text, const std::string& part) {
  return static_cast<int>(std::vector<std::string>(absl::StrSplit(text, part)).size()) - 1;
}

// Of a line "NAME:VALUE".
std::string ValueOf(const std::string& text, const std::string& name) {
  const size_t line = text.find(name + ":");
  if (line == std::string::npos) return absl::StrCat("no ", name, " in ", text);
  const size_t start = line + name.size() + 1;
  return text.substr(start, text.find('\n', start) - start);
}

std::string LidOfNode(const ServedFabric& fabric, const std::string& node) {
  return ValueOf(fabric.Ask({"ibstat"}, node), "Base lid");
}

// With radix 4 there are 16 hosts, 20 switches and 48 cables. host0 is on port 1 of leaf0-0.
void ExpectTheWholeFatTree(const ServedFabric& fabric) {
  const std::string topology = fabric.Ask({"ibnetdiscover"});
  EXPECT_EQ(Occurrences(topology, "\nSwitch\t4 "), 20);
  EXPECT_EQ(Occurrences(topology, "\nCa\t1 "), 16);
  EXPECT_EQ(Occurrences(topology, "4xQDR"), 96);
  EXPECT_EQ(Occurrences(fabric.Ask({"iblinkinfo"}), "10.0 Gbps Active/  LinkUp"), 96);
}

class OpenSmTest : public testing::TestWithParam<const char*> {};

TEST_P(OpenSmTest, BringsUpAFatTreeThatTheToolsReadRightly) {
  const ServedFabric fabric({"--fabric", "fattree:radix=4"});
  EXPECT_THAT(fabric.Ask({"ibstat"}),
              AllOf(HasSubstr("State:Initializing"), HasSubstr("Base lid:0")));
  const auto opensm = fabric.StartOpenSm({"-R", GetParam(), "-p", "7"});
  ASSERT_TRUE(fabric.WaitForOpenSmLog("SUBNET UP"));
  EXPECT_THAT(fabric.OpenSmLog(), HasSubstr(absl::StrCat(GetParam(), " tables configured on all")));
  ExpectTheWholeFatTree(fabric);

  const std::string sm = LidOfNode(fabric, "host0");
  const std::string far = LidOfNode(fabric, "host15");
  EXPECT_THAT(fabric.Ask({"ibstat"}, "host15"),
              AllOf(HasSubstr("State:Active"), HasSubstr("Rate:40\n"),
                    HasSubstr("SM lid:" + sm + "\n"), HasSubstr("Port GUID:0x0002c90300000041")));
  EXPECT_THAT(fabric.Ask({"sminfo"}, "host15"),
              AllOf(HasSubstr("sm lid " + sm + " sm guid 0x2c90300000005"),
                    HasSubstr("priority 7 state 3 SMINFO_MASTER")));
  EXPECT_THAT(fabric.Ask({"smpquery", "portinfo", sm, "1"}, "host15"), HasSubstr("IsSM\n"));
  EXPECT_THAT(fabric.Ask({"smpquery", "nodeinfo", far}),
              AllOf(HasSubstr("NodeType:Channel Adapter"), HasSubstr("\nGuid:0x0002c90300000040")));
  EXPECT_THAT(fabric.Ask({"ibroute", LidOfNode(fabric, "leaf0-0")}),
              AllOf(ContainsRegex(" 002 :[^\n]*'host1'"), ContainsRegex(" 00[34] :[^\n]*'host15'"),
                    HasSubstr("36 valid lids")));
  const std::string route = fabric.Ask({"ibtracert", sm, far});
  EXPECT_EQ(Occurrences(route, "-> switch"), 5);
  EXPECT_THAT(route, ContainsRegex("leaf0-0.*spine0-.*core.*spine3-.*leaf3-1.*host15"));
  EXPECT_EQ(Occurrences(fabric.Ask({"saquery", "NodeRecord"}, "host15"), "NodeRecord dump"), 36);

  opensm->Signal(SIGTERM);
  EXPECT_EQ(opensm->Wait(), 0);
  EXPECT_THAT(fabric.OpenSmLog(), Not(HasSubstr("ERR")));
}

INSTANTIATE_TEST_SUITE_P(Engines, OpenSmTest, testing::Values("minhop", "ftree"));

TEST(StockOpenSm, ReroutesAroundAPulledCable) {
  ServedFabric fabric({"--fabric", "ring:switches=3"});
  const auto opensm = fabric.StartOpenSm({"-s", "0"});  // With no sweeps, only the trap tells it.
  ASSERT_TRUE(fabric.WaitForOpenSmLog("SUBNET UP"));
  const std::vector<std::string> trace = {"ibtracert", LidOfNode(fabric, "host0"),
                                          LidOfNode(fabric, "host1")};
  EXPECT_EQ(Occurrences(fabric.Ask(trace), "-> switch"), 2);
  fabric.server().Write("link down switch0:2\n");
  EXPECT_TRUE(Eventually([&] { return Occurrences(fabric.Run(trace).out, "-> switch") == 3; }));
}

TEST(StockOpenSm, TimesOutOnAMutedNode) {
  const ServedFabric fabric({"--fabric", "star:hosts=3"});
  ASSERT_TRUE(fabric.Console("mute host2"));
  const auto start = std::chrono::steady_clock::now();
  const auto opensm = fabric.StartOpenSm({"-t", "300", "--retries", "2"});
  ASSERT_TRUE(fabric.WaitForOpenSmLog("IB_TIMEOUT"));
  EXPECT_GE(std::chrono::steady_clock::now() - start, std::chrono::milliseconds(900));
  ASSERT_TRUE(fabric.WaitForOpenSmLog("SUBNET UP"));
  EXPECT_THAT(fabric.Ask({"ibstat"}, "host1"), HasSubstr("State:Active"));
  EXPECT_THAT(fabric.Ask({"ibstat"}, "host2"), HasSubstr("State:Initializing"));
}

TEST(StockOpenSm, GivesOurCmItsPath) {
  const ServedFabric fabric({"--fabric", "star:hosts=3"});
  const auto opensm = fabric.StartOpenSm();
  ASSERT_TRUE(fabric.WaitForOpenSmLog("SUBNET UP"));
  for (const char* line :
       {"listen server on=host2 service=0x51", "connect client on=host1 to=host2 service=0x51",
        "expect mad SubnAdmGetResp.PathRecord from=host0 to=host1 dlid=$host2.lid as=p within=1min",
        "expect mad REQ primary_remote_port_lid=$p.dlid primary_local_port_lid=$p.slid",
        "expect event server.0 ESTABLISHED"}) {
    ASSERT_TRUE(fabric.Console(line)) << line;
  }
}

TEST(StockOpenSm, GivesWeftCmItsPath) {
  const ServedFabric fabric({"--fabric", "star:hosts=3"});
  const auto opensm = fabric.StartOpenSm();
  ASSERT_TRUE(fabric.WaitForOpenSmLog("SUBNET UP"));
  const std::string weft = BuildPath("weft");
  const auto listener = fabric.Start(
      {weft, "cm", "listen", "--backend", "umad", "--service", "0x51", "--no-verbs"}, "host2");
  ASSERT_TRUE(listener->WaitForOutput("listening"));
  const Finished client = fabric.Run({weft, "cm", "connect", "--backend", "umad", "--service",
                                      "0x51", "--no-verbs", "--to", LidOfNode(fabric, "host2")},
                                     "host1");
  ASSERT_EQ(client.status, 0) << client.out << client.err;
  EXPECT_EQ(listener->Wait(), 0) << listener->output();
  EXPECT_TRUE(
      fabric.Console("expect count mad SubnAdmGetResp.PathRecord from=host0 to=host1 is=1"));
  EXPECT_TRUE(fabric.Console("expect count mad RTU from=host1 to=host2 is=1"));
}

TEST(StockOpenSm, ReadsTheVendorSpeedOfDevicesThatItKnows) {
  const TempDir dir;
  const std::string topology = dir.Write("fdr10.topo", R"(
devid=0xc738
Switch 2 "S-0000000000000010" # "hub" base port 0 lid 0 lmc 0
[1] "H-0000000000000020"[1](21) # "a" lid 0 4xFDR10
[2] "H-0000000000000030"[1](31) # "b" lid 0 4xQDR

devid=0x1003
Ca 1 "H-0000000000000020" # "a"
[1](21) "S-0000000000000010"[1] # lid 0 lmc 0 "hub" lid 0 4xFDR10

devid=0x1003
Ca 1 "H-0000000000000030" # "b"
[1](31) "S-0000000000000010"[2] # lid 0 lmc 0 "hub" lid 0 4xQDR
)");
  const ServedFabric fabric({"--fabric", topology});
  EXPECT_EQ(fabric.StartOpenSm({"--once"})->Wait(), 0);
  EXPECT_THAT(fabric.OpenSmLog(), AllOf(HasSubstr("SUBNET UP"), Not(HasSubstr("ERR"))));
  const std::string seen = fabric.Ask({"ibnetdiscover"});
  EXPECT_EQ(Occurrences(seen, "4xFDR10"), 2);
  EXPECT_EQ(Occurrences(seen, "4xQDR"), 2);
}

TEST(StockTools, IbportstateDisablesAndEnablesALink) {
  const ServedFabric fabric({"--fabric", "star:hosts=3", "--sm"});
  const std::string hub = LidOfNode(fabric, "switch0");
  EXPECT_THAT(fabric.Ask({"ibportstate", hub, "2", "query"}),
              AllOf(HasSubstr("LinkState:Active"), HasSubstr("LinkWidthActive:4X"),
                    HasSubstr("LinkSpeedActive:10.0 Gbps"), HasSubstr("Peer PortInfo")));
  fabric.Ask({"ibportstate", hub, "2", "disable"});
  EXPECT_THAT(fabric.Ask({"ibportstate", hub, "2"}), HasSubstr("PhysLinkState:Disabled"));
  EXPECT_THAT(fabric.Ask({"ibstat"}, "host1"), HasSubstr("State:Down"));
  fabric.Ask({"ibportstate", hub, "2", "enable"});
  EXPECT_TRUE(
      Eventually([&] { return ValueOf(fabric.Ask({"ibstat"}, "host1"), "State") == "Active"; }));
  EXPECT_EQ(ValueOf(fabric.Ask({"perfquery", hub, "2"}), "LinkDownedCounter"), "1");
}

TEST(StockTools, PerfqueryReadsAndClearsRealCounters) {
  const ServedFabric fabric({"--fabric", "star:hosts=3", "--sm"});
  ASSERT_TRUE(fabric.Console("sm stop on=host0"));
  const std::string hub = LidOfNode(fabric, "switch0");
  const std::string host2 = LidOfNode(fabric, "host2");
  // From the switch itself, so that the queries cross no cable.
  const auto query = [&](std::vector<std::string> words) {
    words.insert(words.begin(), "perfquery");
    return fabric.Ask(words, "switch0");
  };
  query({"-R", "-a", hub});
  query({"-R", "-x", hub, "2"});
  for (int i = 0; i < 3; ++i) fabric.Ask({"smpquery", "nodeinfo", host2}, "host1");
  ASSERT_TRUE(fabric.Console("drop SubnGetResp.NodeInfo from=host2"));
  ASSERT_TRUE(fabric.Console("send SubnGet.NodeInfo from=host1 to=host2"));

  // A MAD is 72 words.
  const auto four_in_three_out =
      AllOf(HasSubstr("PortRcvPkts:4\n"), HasSubstr("PortRcvData:288\n"),
            HasSubstr("PortXmitPkts:3\n"), HasSubstr("PortXmitData:216\n"));
  EXPECT_THAT(query({hub, "2"}), four_in_three_out);
  EXPECT_THAT(query({"-x", hub, "2"}),
              AllOf(four_in_three_out, HasSubstr("PortUnicastXmitPkts:3\n"),
                    HasSubstr("PortUnicastRcvPkts:4\n"), HasSubstr("PortMulticastXmitPkts:0\n")));
  EXPECT_EQ(ValueOf(query({"-a", hub}), "PortRcvPkts"), "7");

  EXPECT_EQ(ValueOf(query({hub, "2"}), "PortRcvSwitchRelayErrors"), "0");
  EXPECT_NE(fabric.Run({"smpquery", "-t", "10", "nodeinfo", "999"}, "host1").status, 0);
  EXPECT_THAT(query({hub, "2"}), ContainsRegex("PortRcvSwitchRelayErrors:[1-3]\n"));
  query({"-R", hub, "2", "0x8000"});
  EXPECT_THAT(query({hub, "2"}),
              AllOf(HasSubstr("PortRcvPkts:0\n"), HasSubstr("PortXmitPkts:3\n")));
  EXPECT_NE(fabric.Run({"perfquery", hub, "4"}).status, 0);
  EXPECT_NE(ValueOf(fabric.Ask({"perfquery", "-x", host2, "1"}), "PortRcvPkts"), "0");
}

TEST(StockTools, SeeTheFatTreeThatOurSmBroughtUp) {
  ExpectTheWholeFatTree(ServedFabric({"--fabric", "fattree:radix=4", "--sm", "--on", "host5"}));
}

TEST(StockTools, SeeTheFatTreeThatOurSmBroughtUpThroughLibibumad) {
  const ServedFabric fabric({"--fabric", "fattree:radix=4"});
  fabric.Ask({BuildPath("weft"), "sm", "--backend", "umad", "--once"});
  ExpectTheWholeFatTree(fabric);
}

}  // namespace
}  // namespace weft::test
