#include "fabric/topology/reader.h"

#include <algorithm>
#include <filesystem>
#include <random>
#include <string>
#include <tuple>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "fabric/topology/dump.h"
#include "fabric/topology/shapes.h"
#include "tests/fabric/counts.h"
#include "tests/support/files.h"
#include "tests/support/process.h"
#include "tests/support/status.h"

namespace weft::fabric {
namespace {

// One fabric in each form: an adapter with two ports on a switch that is also cabled to itself.
constexpr const char* kRecords = R"(vendid=0x2c9
switchguid=0xaa00000010(aa00000010)
Switch	5 "S-000000aa00000010"		# "a "b" # lid 9" enhanced port 0 lid 1 lmc 0
[1]	"H-000000bb00000020"[1](bb00000021) 		# "host" lid 4 4xEDR
[2]	"H-000000bb00000020"[2](bb00000022) 		# "host" lid 6 1xSDR
[3]	"S-000000aa00000010"[4]		# "a "b" # lid 9" lid 1 4xFDR10
[4]	"S-000000aa00000010"[3]		# "a "b" # lid 9" lid 1 4xFDR10

caguid=0xbb00000020
Ca	2 "H-000000bb00000020"		# "host"
[1](bb00000021) 	"S-000000aa00000010"[1]		# lid 4 lmc 1 "a "b" # lid 9" lid 1 4xEDR
[2](bb00000022) 	"S-000000aa00000010"[2]		# lid 6 lmc 1 "a "b" # lid 9" lid 1 1xSDR
)";
constexpr const char* kPortsReport = R"(DR path slid 0; dlid 0; 0,1 -> new Switch
SW 1 5 0x000000aa00000010 4x ???    'a "b" # lid 9'
SW 1 4 0x000000aa00000010 4x FDR10 - SW 1 3 0x000000aa00000010 ( 'a "b" # lid 9' - 'a "b" # lid 9' )
SW 1 3 0x000000aa00000010 4x FDR10 - SW 1 4 0x000000aa00000010 ( 'a "b" # lid 9' - 'a "b" # lid 9' )
SW 1 2 0x000000aa00000010 1x SDR - CA 6 2 0x000000bb00000022 ( 'a "b" # lid 9' - 'host' )
SW 1 1 0x000000aa00000010 4x EDR - CA 4 1 0x000000bb00000021 ( 'a "b" # lid 9' - 'host' )
CA 6 2 0x000000bb00000022 1x SDR - SW 1 2 0x000000aa00000010 ( 'host' - 'a "b" # lid 9' )
CA 4 1 0x000000bb00000021 4x EDR - SW 1 1 0x000000aa00000010 ( 'host' - 'a "b" # lid 9' )
)";
constexpr const char* kLinkInfo = R"(Switch: 0x000000aa00000010 a "b" # lid 9:
  1 1[  ] ==( 4X 25.78125 Gbps Active/  LinkUp)==> 4 1[  ] "host" ( )
  1 2[  ] ==( 1X 2.5 Gbps Active/  LinkUp)==> 6 2[  ] "host" ( Could be 4X )
  1 3[  ] ==( 4X 10.0 Gbps (FDR10) Active/  LinkUp)==> 1 4[  ] "a "b" # lid 9" ( )
  1 4[12] ==( 4X 10.0 Gbps (FDR10) Active/  LinkUp)==> 1 3[  ] "a "b" # lid 9" ( )
  1 5[  ] ==(     Down/ Polling)==>     [  ] "" ( )
CA: host:
  0x000000bb00000021 4 1[  ] ==( 4X 25.78125 Gbps Active/  LinkUp)==> 1 1[  ] "a "b" # lid 9" ( )
  0x000000bb00000022 6 2[  ] ==( 1X 2.5 Gbps Active/  LinkUp)==> 1 2[  ] "a "b" # lid 9" ( )
)";

std::string SwitchEnd(int port) {
  return absl::StrFormat(
      "{ SW Ports:05 SystemGUID:000000aa00000010 NodeGUID:000000aa00000010 "
      "PortGUID:000000aa00000010 VenID:0002C9 DevID:C738 Rev:000000A1 {a \"b\" # lid 9} LID:0001 "
      "PN:%02X }",
      port);
}

std::string HostEnd(int port) {
  return absl::StrFormat(
      "{ CA-SM Ports:02 SystemGUID:000000bb00000020 NodeGUID:000000bb00000020 "
      "PortGUID:000000bb0000002%d VenID:000002C9 DevID:10030000 Rev:00000000 {host} LID:%04X "
      "PN:%02X }",
      port, 2 + 2 * port, port);
}

std::string ListedLine(const std::string& near, const std::string& far, const char* width,
                       const char* speed) {
  return absl::StrCat(near, " ", far, " PHY=", width, " LOG=ACT SPD=", speed, "\n");
}

enum class Listed { kOnce, kTwice };

std::string LinkList(Listed listed) {
  std::string text;
  for (const auto& [near, far, width, speed] :
       {std::tuple(SwitchEnd(1), HostEnd(1), "4x", "25"),
        std::tuple(SwitchEnd(2), HostEnd(2), "1x", "2.5"),
        std::tuple(SwitchEnd(3), SwitchEnd(4), "4x", "FDR10")}) {
    text += ListedLine(near, far, width, speed);
    if (listed == Listed::kTwice) text += ListedLine(far, near, width, speed);
  }
  return text;
}

absl::StatusOr<Topology> ParseText(const std::string& text) {
  WEFT_ASSIGN_OR_RETURN(const TextFile file, TextFile::FromMemory("f", text));
  return ParseTopology(file);
}

std::string RecordsWith(absl::string_view old_text, absl::string_view new_text) {
  return absl::StrReplaceAll(kRecords, {{old_text, new_text}});
}

// What every form tells of a fabric, in an order that does not depend on the file's.
std::vector<std::string> Wiring(const Topology& topology) {
  std::vector<std::string> lines;
  for (const NodeSpec& node : topology.nodes()) {
    std::string& line =
        lines.emplace_back(absl::StrCat(node.is_switch() ? "switch " : "host ",
                                        absl::Hex(node.guid.value()), " ", node.description));
    for (const PortSpec& port : node.ports) {
      absl::StrAppend(&line, " |");
      if (port.guid != Guid()) {
        absl::StrAppend(&line, " ", absl::Hex(port.guid.value()), " lid ", port.lid.value());
      }
      if (!port.peer) continue;
      absl::StrAppend(&line, " ", absl::Hex(topology.node(port.peer->node).guid.value()), ":",
                      port.peer->port, " ", port.rate.text());
    }
  }
  std::ranges::sort(lines);
  return lines;
}

TEST(ReaderTest, EveryFormGivesTheSameFabric) {
  for (const std::string& text : std::vector<std::string>{
           kRecords,
           kPortsReport,
           kLinkInfo,
           LinkList(Listed::kOnce),
           LinkList(Listed::kTwice),
           RecordsWith("\t", "   "),
           RecordsWith("\t", "\xc2\xa0"),
           RecordsWith("\n", "  \n  "),
           RecordsWith("\n", "\nibwarn: [42] mad_rpc: failed\n[root@head ~]# \n"),
           RecordsWith("Ca\t2 \"H-000000bb", "HCA\t2 \"h-BB"),
           RecordsWith("[3]", "[3][ext 12]"),
           absl::StrCat("[1] 234\n", kRecords, "All should be 4xEDR\n[1] https://example.org/\n"),
           absl::StrCat("[1] 234\n\x1b[?2004l\r", kPortsReport, "[1] https://example.org/\n"),
           absl::StrReplaceAll(kLinkInfo, {{"\"host\"", "\" \xc2\xa0host\xc2\xa0\""},
                                           {"CA: host:", "CA: host\xc2\xa0:\xc2\xa0"}}),
           RecordsWith("[1]\t\"H", "[1](1) \"H"),
           RecordsWith("0xaa00000010(aa00000010)", "0x77(77)\t# ISR9288 Spine 1"),
           RecordsWith("4xEDR", "4xEDR s=4 w=2 v=4"),
           RecordsWith("lid 6 1xSDR", "lid 6 4xSDR"),
           RecordsWith("lid 6 1xSDR", "lid 6 4x???"),
           RecordsWith("](bb00000021) \t\"", "] \""),
           RecordsWith("# \"host\"\n", "# host\n"),
           RecordsWith("lmc 1 \"a \"b\" # lid 9\" lid 1", "lmc 1"),
           RecordsWith("\ncaguid",
                       "Chassis 1 (guid 0x8f1)\nHostname: x\nNon-Chassis Nodes\ncaguid"),
       }) {
    SCOPED_TRACE(text);
    ASSERT_OK_AND_ASSIGN(const Topology topology, ParseText(text));
    EXPECT_THAT(Wiring(topology),
                testing::ElementsAre(
                    "host bb00000020 host | | bb00000021 lid 4 aa00000010:1 4xEDR"
                    " | bb00000022 lid 6 aa00000010:2 1xSDR",
                    "switch aa00000010 a \"b\" # lid 9 | aa00000010 lid 1 | bb00000020:1 4xEDR"
                    " | bb00000020:2 1xSDR | aa00000010:4 4xFDR10 | aa00000010:3 4xFDR10 |"));
  }
}

TEST(ReaderTest, KeepsLmcAndVendor) {
  ASSERT_OK_AND_ASSIGN(const Topology topology, ParseText(kRecords));
  EXPECT_EQ(topology.port({NodeId(1), 2}).lmc, 1);
  EXPECT_EQ(topology.node(NodeId(0)).vendor_id, 0x2c9);
}

TEST(ReaderTest, HandWrittenNodesGetNamesAndDistinctGuids) {
  ASSERT_OK_AND_ASSIGN(const Topology topology, ParseText(R"(caguid=0x10
Hca 2 "H-1"
[2] "gateway"[1] w=12 s=2
rtguid=0x11
Rt 1 "gateway"
[1] "H-1"[2]
Switch 8 "alone"
)"));
  EXPECT_THAT(
      Wiring(topology),
      testing::ElementsAre("host 10 H-1 | | 11 lid 0 | 12 lid 0 11:1 12xDDR",
                           "host 11 gateway | | 200000000000100 lid 0 10:2 12xDDR",
                           "switch 200000000000200 alone | 200000000000200 lid 0 | | | | | | | |"));
  EXPECT_EQ(topology.node(NodeId(1)).type, mad::NodeType::kRouter);
}

TEST(ReaderTest, APersonsCommentsMayBeProse) {
  for (const auto& [comment, rate] : std::vector<std::pair<std::string, std::string>>{
           {"not 1xSDR any more", "4xQDR"},
           {"2xQSFP cable", "4xQDR"},
           {"lid is unknown, 3\" long", "4xQDR"},
           {"4xEDR, new", "4xEDR"},
           {"uplink, 4xEDR", "4xEDR"},
           {"lid 0 lmc 0 \"leaf\" lid 0 4xEDR s=4 w=2", "4xEDR"}}) {
    ASSERT_OK_AND_ASSIGN(
        const Topology topology,
        ParseText("Switch 1 \"leaf\" # the \"big\" one\n# \"hosts\"\n[1] \"a\"[1]\n"
                  "Hca 1 \"a\"\n[1] \"leaf\"[1] # " +
                  comment));
    EXPECT_EQ(topology.node(NodeId(0)).description, "leaf");
    EXPECT_EQ(topology.port({NodeId(0), 1}).rate.text(), rate) << comment;
  }
}

TEST(ReaderTest, EveryFormTakesALoopbackPlug) {
  for (const std::string& text : std::vector<std::string>{
           RecordsWith("[4]\t\"", "[5] \"S-000000aa00000010\"[5] # \"a\" lid 1 4xDDR\n[4]\t\""),
           absl::StrReplaceAll(kPortsReport,
                               {{"4x ???    'a \"b\" # lid 9'",
                                 "4x DDR - SW 1 5 0x000000aa00000010 ( 'a' - 'a' )"}}),
           absl::StrReplaceAll(kLinkInfo,
                               {{"     Down/ Polling)==>     [  ] \"\"",
                                 " 4X 5.0 Gbps Active/ LinkUp)==> 1 5[  ] \"a \"b\" # lid 9\""}}),
           LinkList(Listed::kOnce) + ListedLine(SwitchEnd(5), SwitchEnd(5), "4x", "5"),
           LinkList(Listed::kTwice) + ListedLine(SwitchEnd(5), SwitchEnd(5), "4x", "5"),
           "Switch 5 \"a\"\n[5] \"a\"[5] # 4xDDR\n"}) {
    ASSERT_OK_AND_ASSIGN(const Topology topology, ParseText(text));
    const PortRef plug{NodeId(0), 5};
    EXPECT_EQ(topology.port(plug).peer, plug) << text;
    EXPECT_EQ(topology.port(plug).rate.text(), "4xDDR") << text;
    ASSERT_OK_AND_ASSIGN(const Topology dumped, ParseText(FormatTopology(topology)));
    EXPECT_EQ(Wiring(dumped), Wiring(topology));
  }
}

TEST(ReaderTest, MistakesHaveALineAndACause) {
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {"", "f:1: no nodes: the file is empty"},
           {"Dear all,\n", "f:1: no nodes: expected"},
           {RecordsWith("Switch", "Swtich"), "f:3: unknown node type 'Swtich'"},
           {RecordsWith("caguid", "cagiud"), "f:9: unknown key 'cagiud'; did you mean 'caguid'?"},
           {RecordsWith("0x2c9", "0x2c9z"), "f:1: vendid must be a hexadecimal number"},
           {RecordsWith("Switch\t5", "Switch\t255"), "f:3: expected the node's number of ports"},
           {RecordsWith("Switch\t5", "Switch\t3"), "has no port 4: line 3 gives it 3"},
           {RecordsWith("[4]\t\"", "[3]\t\""), "f:7: port 3 of \"S-000000aa00000010\""},
           {RecordsWith("[4]\t\"", "[0]\t\""), "f:7: expected a port number from 1 to 254, not 0"},
           {RecordsWith("[4]\t\"", "#"), "f:6: one-sided cable"},
           {"Hca 1 \"a\"\n[1] \"a\"[1]", "f:2: port 1 is cabled to itself, but only a switch"},
           {"START_NODES\nNodeDesc,NumPorts\n",
            "this is ibdiagnet's .db_csv; a fabric comes from `ibnetdiscover`"},
           {"Unicast lids [0x0-0x3] of switch Lid 1\n", "this is a dump of forwarding tables"},
           {LinkList(Listed::kTwice) + ListedLine(SwitchEnd(5), SwitchEnd(1), "4x", "10"),
            "f:7: two cables on one port"},
           {ListedLine(SwitchEnd(1), SwitchEnd(0x25), "4x", "10"), "has no port 37"},
           {ListedLine(SwitchEnd(1), SwitchEnd(2), "4x", "7"), "f:1: unknown link rate"},
           {LinkList(Listed::kTwice).substr(0, 100), "f:1: expected 'VenID:'"},
           {LinkList(Listed::kOnce) + ListedLine(SwitchEnd(4), SwitchEnd(3), "4x", "10"),
            "one-sided cable"},
           {RecordsWith("\"[4]", "\"[1]"), "f:6: two cables on one port"},
           {RecordsWith("lid 4 lmc", "lid 50000 lmc"), "f:11: expected a LID from 0 to 49151"},
           {RecordsWith("[4]\t\"", "[four]\t\""), "f:7: expected a port number"},
           {RecordsWith("Switch\t5", "Switch\t-5"), "f:3: expected the node's number of ports"},
           {RecordsWith("# \"host\"\n", "#\n\"host\"\n"),
            "f:11: this looks like the end of a wrapped"},
           {RecordsWith("lmc 1", "lmc 8"), "f:11: expected an LMC from 0 to 7"},
           {RecordsWith("4xEDR", "4xEDT"), "f:4: unknown link rate '4xEDT'"},
           {RecordsWith(" 4xEDR", "\n4xEDR"), "f:5: this looks like the end of a wrapped line"},
           {RecordsWith(" 4xEDR", "\n4xEDR s=4 w=2 v=4"), "f:5: this looks like the end"},
           {RecordsWith("\t\t# \"host\"\n", "\n# \"host\"\n"), "f:11: this looks like the end"},
           {RecordsWith("\t\t# lid 6", "\n# lid 6"), "f:13: this looks like the end"},
           {RecordsWith(" enhanced port", "\nenhanced port"), "f:4: this looks like the end"},
           {RecordsWith("lid 1 1xSDR\n", "lid 1 1x"), "f:12: the link has no speed"},
           {RecordsWith("6 lmc 1 \"a \"b\" # lid 9\" lid 1 1xSDR\n", "6"),
            "f:12: this line lacks the peer's description"},
           {RecordsWith("bb00000021", "aa00000010"), "f:10: duplicate GUID 0x000000aa00000010"},
           {absl::StrCat(kRecords, kRecords), "f:15: duplicate node"},
           {absl::StrCat(kRecords, "vendid=0x2c9"), "f:13: no node follows"},
           {absl::StrCat(kRecords, "include more.net"), "f:13: ibsim's 'include' is not supported"},
           {"[1] \"a\"[1]", "f:1: a port's line needs a Switch or Ca heading"},
           {"Hca 1 \"left\"\n[1] \"rihgt\"[1]\nHca 1 \"right\"\n[1] \"left\"[1]",
            "f:2: port 1 leads to unknown node \"rihgt\", which the file does not define; did you "
            "mean 'right'?"},
           {absl::StrReplaceAll(kPortsReport, {{"\nCA 6", "\n#"}}), "f:5: the peer, port 2 of"},
           {absl::StrReplaceAll(kLinkInfo, {{"25.78125", "7"}}), "f:2: unknown link rate"},
       }) {
    EXPECT_THAT(ParseText(text), test::FailsWith(absl::StatusCode::kInvalidArgument, message));
  }
}

TEST(ReaderTest, DamagedFilesAreRefusedWithALineOrSurviveADump) {
  std::mt19937 random(1);
  for (int round = 0; round < 1500; ++round) {
    std::string text = std::array{kRecords, kPortsReport, kLinkInfo}[round % 3];
    const std::string piece = text.substr(random() % text.size(), 2);
    const size_t length = random() % 4;
    text.replace(random() % text.size(), length, piece);
    SCOPED_TRACE(text);
    const absl::StatusOr<Topology> topology = ParseText(text);
    if (!topology.ok()) {
      ASSERT_THAT(std::string(topology.status().message()), testing::ContainsRegex("^f:[0-9]+: "));
      continue;
    }
    ASSERT_OK_AND_ASSIGN(const Topology again, ParseText(FormatTopology(*topology)));
    ASSERT_EQ(FormatTopology(again), FormatTopology(*topology));
  }
}

TEST(ReaderTest, AFileThatIsCutAnywhereIsRefusedOrLosesNothing) {
  for (const std::string text : {kRecords, kPortsReport, kLinkInfo}) {
    ASSERT_OK_AND_ASSIGN(const Topology whole, ParseText(text));
    for (size_t length = 0; length < text.size(); ++length) {
      const absl::StatusOr<Topology> cut = ParseText(text.substr(0, length));
      // The tools print the same of a node that has no neighbour.
      if (!cut.ok() || cut->nodes().size() == 1) continue;
      EXPECT_EQ(FormatTopology(*cut), FormatTopology(whole)) << text.substr(0, length);
    }
  }
}

TEST(ReaderTest, DescriptionsCannotBreakADump) {
  Topology topology;
  topology.Add(
      {.guid = Guid(1), .description = "x\"\nCa 1 \"H-0000000000000009\"\r", .ports = {{}, {}}});
  ASSERT_OK_AND_ASSIGN(const Topology again, ParseText(FormatTopology(topology)));
  ASSERT_EQ(again.nodes().size(), 1);
  EXPECT_EQ(again.nodes()[0].description, R"(x"\x0aCa 1 "H-0000000000000009"\x0d)");
}

TEST(ReaderTest, ReadsWhatTheStockToolsPrintOfOurDumpInIbsim) {
  // ibsim's client waits for the simulator by itself.
  constexpr const char* kScript = R"(cd "$1"; shift
export IBSIM_SOCKNAME=weft-reader-test-$$ PATH=$PATH:/usr/sbin
ibsim -s -n fabric.topo >ibsim.log 2>&1 &
trap "kill $!" EXIT
for tool; do timeout 30 ibsim-run $tool >"$tool" || exit; done)";
  const Topology ours = MakeTorus({2, 3}, 2, {4, mad::LinkSpeed::kDdr});
  const test::TempDir dir;
  dir.Write("fabric.topo", FormatTopology(ours));
  const std::vector<std::string> tools = {"ibnetdiscover -s", "ibnetdiscover -g",
                                          "ibnetdiscover -f", "ibnetdiscover -p",
                                          "iblinkinfo -p",    "iblinkinfo -l"};
  std::vector<std::string> command = {"sh", "-c", kScript, "sh", dir.path()};
  command.insert(command.end(), tools.begin(), tools.end());
  const test::Finished run = test::RunProgram(command);
  ASSERT_EQ(run.status, 0) << run.err;
  for (const std::string& tool : tools) {
    ASSERT_OK_AND_ASSIGN(const Topology theirs, ReadTopology(dir.Path(tool)));
    EXPECT_EQ(Wiring(theirs), Wiring(ours)) << tool;
  }
}

TEST(ReaderTest, PublishedFabricsHaveTheirCounts) {
  WEFT_SKIP_WITHOUT_SHARED_DATA();
  std::vector<std::tuple<std::string, int, int, int>> files = {
      {"real/topograph.topo", 40, 582, 1114},      {"real/loginoff.topo", 8, 144, 192},
      {"real/psmn-x5.topo", 11, 89, 159},          {"real/man2007.topo", 2, 4, 7},
      {"real/avakas.ports", 25, 281, 569},         {"ring6.net", 6, 6, 12},
      {"damaged/fattree8-cut1.topo", 80, 128, 371}};
  for (const auto& entry :
       std::filesystem::directory_iterator(test::SharedPath("topologies/saved-forms"))) {
    files.emplace_back("saved-forms/" + entry.path().filename().string(), 20, 16, 48);
  }
  for (const auto& [name, switches, hosts, cables] : files) {
    SCOPED_TRACE(name);
    ASSERT_OK_AND_ASSIGN(const Topology read, ReadTopology(test::SharedPath("topologies/" + name)));
    EXPECT_EQ(read.switch_count(), switches);
    EXPECT_EQ(test::HostCount(read), hosts);
    EXPECT_EQ(test::CableCount(read), cables);
    ASSERT_OK_AND_ASSIGN(const Topology again, ParseText(FormatTopology(read)));
    EXPECT_TRUE(FormatTopology(again) == FormatTopology(read));
    if (absl::StartsWith(name, "saved-forms/") && !absl::StrContains(name, "/desc-") &&
        !absl::StrContains(name, "/speed-")) {
      EXPECT_TRUE(read.nodes() == MakeFatTree(4, {}).nodes());
    }
  }
}

TEST(ReaderTest, PublishedFaultsAreFound) {
  WEFT_SKIP_WITHOUT_SHARED_DATA();
  for (const std::string message : {
           "duplicate-node.topo:317: duplicate node",
           "empty.topo:1: no nodes",
           "one-sided-isl.topo:167: one-sided cable",
           R"(port-above-count-extra-line.topo:312: "S-0002c90200000090" (spine3-1) has no port 5)",
           "truncated-mid-id.topo:311: the node's name has no closing quote",
           "two-cables-two-hosts.topo:13: two cables on one port",
       }) {
    const std::string name = message.substr(0, message.find(':'));
    EXPECT_THAT(ReadTopology(test::SharedPath("topologies/broken/" + name)),
                test::FailsWith(absl::StatusCode::kInvalidArgument, message));
  }
}

}  // namespace
}  // namespace weft::fabric
