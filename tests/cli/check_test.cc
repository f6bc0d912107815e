// `weft check`, and the default routes as an outside judge sees them.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "tests/support/files.h"
#include "tests/support/process.h"

namespace weft::test {
namespace {

using testing::HasSubstr;

class CheckCommand : public testing::Test {
 protected:
  void Dump(const std::string& fabric, const std::string& engine) {
    const Finished sm = RunProgram({BuildPath("weft"), "sm", "--fabric", fabric, "--once",
                                    "--routing", engine, "--dump", dir_.path()});
    ASSERT_EQ(sm.status, 0) << sm.err;
  }

  static Finished Check(const std::string& fabric, const std::string& flag,
                        const std::string& value) {
    return RunProgram({BuildPath("weft"), "check", "--json", "--fabric", fabric, flag, value});
  }

  // What tools/check_routes says of the dump, with which `weft check` must agree.
  nlohmann::json OutsideVerdict() {
    const Finished outside =
        RunProgram({"python3", SharedPath("tools/check_routes"), topology_, tables_});
    nlohmann::json verdict = nlohmann::json::parse(outside.out);
    const nlohmann::json ours = nlohmann::json::parse(Check(topology_, "--tables", tables_).out);
    for (const auto& [key, value] : verdict.items()) EXPECT_EQ(ours.at(key), value) << key;
    return verdict;
  }

  TempDir dir_;
  const std::string topology_ = dir_.Path("fabric.topo");
  const std::string tables_ = dir_.Path("lfts.dump");
};

TEST_F(CheckCommand, AutoIsAsGoodOnOneLaneAsTheBestOfOpenSm) {
  WEFT_SKIP_WITHOUT_SHARED_DATA();
  const std::string damaged = SharedPath("topologies/damaged/fattree8-cut");
  for (const auto& [fabric, limit] : std::map<std::string, int>{{"fattree:radix=8", 124},
                                                                {damaged + "1.topo", 220},
                                                                {damaged + "2.topo", 232},
                                                                {damaged + "3.topo", 496}}) {
    SCOPED_TRACE(fabric);
    Dump(fabric, "auto");
    const nlohmann::json verdict = OutsideVerdict();
    EXPECT_LE(verdict["max_link_load"], limit);
    EXPECT_EQ(verdict["unreachable_pairs"], 0);
    EXPECT_EQ(verdict["credit_loop"], false);
  }
}

TEST_F(CheckCommand, AgreesWithTheOutsideJudgeOnACreditLoop) {
  WEFT_SKIP_WITHOUT_SHARED_DATA();
  Dump(SharedPath("topologies/ring6.net"), "minhop");
  EXPECT_EQ(OutsideVerdict()["credit_loop"], true);
}

TEST_F(CheckCommand, ReadsARealClustersTables) {
  WEFT_SKIP_WITHOUT_SHARED_DATA();
  const Finished check = Check(SharedPath("topologies/real/avakas.ports"), "--tables",
                               SharedPath("topologies/real/avakas.ibroute"));
  EXPECT_EQ(check.err, "");
  const nlohmann::json verdict = nlohmann::json::parse(check.out);
  EXPECT_EQ(verdict["hosts"], 281);
  EXPECT_EQ(verdict["unreachable_pairs"], 0);
  EXPECT_EQ(verdict["max_hops"], 4);
}

TEST_F(CheckCommand, JudgesCreditLoopsByLane) {
  const Finished minhop = Check("ring:switches=5", "--routing", "minhop");
  EXPECT_EQ(minhop.status, 1);
  EXPECT_THAT(minhop.out, testing::ContainsRegex("lane 0: (switch[0-4]:[0-9] > ){5}switch"));
  const Finished dfsssp = Check("ring:switches=5", "--routing", "dfsssp");
  EXPECT_EQ(dfsssp.status, 0) << dfsssp.out;
  EXPECT_EQ(nlohmann::json::parse(dfsssp.out)["lanes"], 2);
}

TEST_F(CheckCommand, TakesLidsFromTheTablesAndRefusesThoseOfAnotherFabric) {
  Dump("fattree:radix=4", "auto");
  EXPECT_EQ(Check("fattree:radix=4", "--tables", tables_).status, 0);
  const Finished other = Check("star:hosts=2", "--tables", tables_);
  EXPECT_EQ(other.status, 2);
  EXPECT_THAT(other.err, HasSubstr("lfts.dump:1: switch 0x"));
}

TEST_F(CheckCommand, SaysWhereAPacketIsLost) {
  Dump("star:hosts=2", "auto");
  dir_.Write("lfts.dump", absl::StrReplaceAll(ReadFile(tables_), {{" 002 : ", " 001 : "}}));
  const Finished check =
      RunProgram({BuildPath("weft"), "check", "--fabric", topology_, "--tables", tables_});
  EXPECT_EQ(check.status, 1);
  EXPECT_THAT(check.out, HasSubstr("of hosts: 1 of 2\n  host0:1 cannot reach host1:1"));
}

TEST_F(CheckCommand, AnEmptyPathIsNoLeaveToJudgeOurOwnTables) {
  EXPECT_EQ(Check("star:hosts=2", "--tables", "").status, 2);
}

TEST_F(CheckCommand, JudgesTheFurtherLidsThatOnlyTheTablesName) {
  ASSERT_EQ(RunProgram({BuildPath("weft"), "sm", "--fabric", "star:hosts=2", "--once", "--lmc", "1",
                        "--dump", dir_.path()})
                .status,
            0);
  EXPECT_EQ(Check("star:hosts=2", "--tables", tables_).status, 0);
  dir_.Write("lfts.dump",
             absl::StrReplaceAll(ReadFile(tables_), {{" 002 : (path", " 001 : (path"}}));
  EXPECT_EQ(Check("star:hosts=2", "--tables", tables_).status, 1);
}

TEST_F(CheckCommand, ReportsALidThatTwoPortsOfTheDumpHold) {
  Dump("star:hosts=3", "auto");
  dir_.Write("fabric.topo", absl::StrReplaceAll(ReadFile(topology_), {{"lid 4 ", "lid 3 "}}));
  for (const Finished& check :
       {Check(topology_, "--tables", tables_), Check(topology_, "--routing", "auto")}) {
    EXPECT_EQ(check.status, 1);
    EXPECT_THAT(nlohmann::json::parse(check.out)["duplicate_lids"].dump(),
                HasSubstr("both hold LID 3"));
  }
}

TEST_F(CheckCommand, MulticastTablesJoinTheSearchForCreditLoops) {
  Dump("ring:switches=3", "auto");
  // Each of three groups has another switch in the middle of its tree.
  std::string trees;
  for (const std::vector<std::string>& rows : {std::vector<std::string>{"x x x", "x x", "x   x"},
                                               {"x   x", "x x x", "x x"},
                                               {"x x", "x   x", "x x x"}}) {
    const std::string unicast = ReadFile(tables_);
    size_t heading = 0;
    for (size_t done = std::ranges::count(trees, '['); done > 0; --done)
      heading = unicast.find("Unicast", heading + 1);
    absl::StrAppend(&trees, "Multicast mlids [0xc000-0xc3ff] of switch ",
                    unicast.substr(unicast.find("guid", heading), 23), "\n");
    for (size_t group = 0; group < rows.size(); ++group)
      absl::StrAppend(&trees, "0xc00", group, "        ", rows[group], "\n");
    trees += "3 valid mlids dumped\n";
  }
  EXPECT_EQ(Check(topology_, "--tables", tables_).status, 0);
  dir_.Write("mfts.dump", trees);
  dir_.Write("both.dump", ReadFile(tables_) + trees);
  for (const Finished& check : {RunProgram({BuildPath("weft"), "check", topology_, tables_,
                                            "--multicast-tables", dir_.Path("mfts.dump")}),
                                Check(topology_, "--tables", dir_.Path("both.dump"))}) {
    EXPECT_EQ(check.status, 1) << check.err;
    EXPECT_THAT(check.out, HasSubstr("(with MLID 0xc000, MLID 0xc001, MLID 0xc002)"));
  }
}

// The trees are those that the SM wrote after real joins, as the stock tool reads them.
TEST_F(CheckCommand, TheOutsideJudgeFindsNoCreditLoopWithGroupsAndTheSameBandwidth) {
  WEFT_SKIP_WITHOUT_SHARED_DATA();
  for (const std::string& fabric :
       {std::string("torus:dims=3x4"), SharedPath("cases/sm/adapters-on-spines.net")}) {
    SCOPED_TRACE(fabric);
    std::string script = "set -e; PATH=$PATH:/usr/sbin\n";
    for (int join = 0; join < 16; ++join) {
      absl::StrAppend(&script, "$1 console join host", join % 4, " mgid=ff15::", 1 + join / 4,
                      "\n");
    }
    script +=
        "$1 console sleep 50ms; cd $2; ibnetdiscover > fabric.topo; dump_fts > lfts.dump; dump_fts "
        "-M > mfts.dump\n";
    const Finished dump = RunProgram({BuildPath("weft"), "exec", "--fabric", fabric, "--sm", "--",
                                      "sh", "-c", script, "sh", BuildPath("weft"), dir_.path()});
    ASSERT_EQ(dump.status, 0) << dump.out << dump.err;
    const std::string trees = dir_.Path("mfts.dump");
    const auto outside = nlohmann::json::parse(
        RunProgram({"python3", SharedPath("tools/check_traffic"), topology_, tables_, trees}).out);
    const auto ours =
        nlohmann::json::parse(RunProgram({BuildPath("weft"), "check", "--json", topology_, tables_,
                                          "--multicast-tables", trees})
                                  .out);
    EXPECT_EQ(outside["credit_loop"], false);
    EXPECT_EQ(ours["multicast_groups"], 4);
    for (const auto& [key, value] : outside.items()) EXPECT_EQ(ours.at(key), value) << key;
  }
}

TEST_F(CheckCommand, NamesASlowCableAndRoutesNothingOverIt) {
  WEFT_SKIP_WITHOUT_SHARED_DATA();
  const Finished check = Check(SharedPath("cases/sm/one-slow-cable.net"), "--routing", "auto");
  const nlohmann::json verdict = nlohmann::json::parse(check.out);
  EXPECT_EQ(verdict["slow_links"],
            nlohmann::json{"a:7 to b:7 runs at 1xSDR, beside cables at 4xEDR"});
  EXPECT_EQ(verdict["min_link_load"], 0);
  EXPECT_EQ(verdict["busiest_port"], "a:8");
}

TEST_F(CheckCommand, SaysWhatALossDoes) {
  // The SM's own switch goes, and with it host0 and host1.
  const Finished leaf = Check("fattree:radix=4", "--lose", "leaf0-0");
  EXPECT_EQ(leaf.status, 1);
  const nlohmann::json loss = nlohmann::json::parse(leaf.out)["losses"][0];
  EXPECT_EQ(loss["unreachable_pairs"], 16 * 15 - 14 * 13);
  EXPECT_EQ(loss["cut_off"], (nlohmann::json{"host0:1", "host1:1"}));

  const Finished cable = Check("fattree:radix=4", "--lose", "leaf1-0:3");
  EXPECT_EQ(cable.status, 0);
  const nlohmann::json repaired = nlohmann::json::parse(cable.out)["losses"][0];
  EXPECT_EQ(repaired["lost"], (nlohmann::json{"leaf1-0:3", "spine1-0:1"}));
  EXPECT_EQ(repaired["unreachable_pairs"], 0);
  EXPECT_EQ(repaired["rerouted_pairs"], 28);  // 14 routes took it in each direction.
  EXPECT_EQ(repaired["max_link_load"], 28);
  EXPECT_GT(repaired["outage_seconds"], 0);
  // Each of the leaf's two hosts had sent half of its routes over the cable. One had got all of its
  // own that way.
  EXPECT_EQ(repaired["most_rerouted"][0]["pairs"], 7 + 14);
  EXPECT_EQ(repaired["most_rerouted"][1]["pairs"], 7);
  EXPECT_LT(repaired["shift_bandwidth"], 1);

  EXPECT_THAT(Check("fattree:radix=4", "--lose", "leaf1-0:9").err, HasSubstr("has no cable"));
  EXPECT_EQ(Check("fattree:radix=4", "--lose", "leaf9").status, 2);
}

TEST_F(CheckCommand, NamesEveryHostAsCutOffWhenTheOnlySwitchIsLost) {
  const Finished check = Check("star:hosts=3", "--lose", "switch0");
  EXPECT_EQ(check.status, 1);
  const nlohmann::json loss = nlohmann::json::parse(check.out)["losses"][0];
  EXPECT_EQ(loss["unreachable_pairs"], 6);
  EXPECT_EQ(loss["cut_off"], (nlohmann::json{"host0:1", "host1:1", "host2:1"}));
}

TEST_F(CheckCommand, ListsEachLossAsItIsAloneAndTheWorstFirst) {
  const Finished check = Check("ring:switches=4", "--lose-each", "cable");
  EXPECT_EQ(check.status, 0);
  nlohmann::json losses = nlohmann::json::parse(check.out)["losses"];
  ASSERT_EQ(losses.size(), 8);
  for (size_t row = 0; row < losses.size(); ++row) {
    EXPECT_EQ(losses[row]["unreachable_pairs"], row < 4 ? 6 : 0);
    nlohmann::json alone = nlohmann::json::parse(
        Check("ring:switches=4", "--lose", losses[row]["lost"][0]).out)["losses"][0];
    alone.erase("shift_bandwidth");
    EXPECT_EQ(losses[row], alone);
  }
  EXPECT_EQ(RunProgram({BuildPath("weft"), "check", "--json", "ring:switches=4", "--lose-each",
                        "cable", "--jobs", "3"})
                .out,
            check.out);
}

// The same loss meets a served fabric, whose tables the stock tools then read.
TEST_F(CheckCommand, TheOutsideJudgeAgreesWithTheRowsOfLosses) {
  WEFT_SKIP_WITHOUT_SHARED_DATA();
  const std::string fabric = "torus:dims=3x3,hosts=2";
  const auto losses = nlohmann::json::parse(Check(fabric, "--lose-each", "cable").out)["losses"];
  for (const nlohmann::json& row : {losses[18], losses.back()}) {
    const Finished dump =
        RunProgram({BuildPath("weft"), "exec", "--fabric", fabric, "--sm", "--", "sh", "-ec",
                    ("weft console link down $1; weft console expect subnet up within=30s; cd $2\n"
                     "ibnetdiscover > fabric.topo; dump_fts > lfts.dump"),
                    "sh", row["lost"][0].get<std::string>(), dir_.path()});
    ASSERT_EQ(dump.status, 0) << dump.out << dump.err;
    const nlohmann::json outside = OutsideVerdict();
    EXPECT_EQ(row["max_link_load"], outside["max_link_load"]) << row;
    EXPECT_EQ(row["unreachable_pairs"], outside["unreachable_pairs"]) << row;
  }
}

TEST_F(CheckCommand, ComparesTheEnginesWithEachOtherAndWithADump) {
  Dump("ring:switches=5", "minhop");
  const Finished check = RunProgram(
      {BuildPath("weft"), "check", "--json", topology_, tables_, "--compare-engines", "--jobs=2"});
  const nlohmann::json report = nlohmann::json::parse(check.out);
  std::string rows;
  for (const nlohmann::json& row : report["engines"]) {
    absl::StrAppend(&rows, row["engine"].get<std::string>(), " ");
    if (row.contains("refusal")) {
      absl::StrAppend(&rows, row["refusal"].get<std::string>().substr(0, 28), "; ");
      continue;
    }
    absl::StrAppend(&rows, row["lanes"].dump(), " ", row["credit_loop"].dump(), " ",
                    row["max_hops"].dump(), "; ");
  }
  // One lane has no credit loop only if a route takes the long way round.
  EXPECT_EQ(rows,
            "tables 1 true 4; auto 1 false 5; minhop 1 true 4; updn 1 false 5; "
            "ftree cannot route: not a fat tree; dor 2 false 4; dfsssp 2 false 4; ");
}

TEST_F(CheckCommand, NamesSinglePointsOfFailure) {
  dir_.Write(
      "chain.net",
      "Switch 4 \"a\"\n[1] \"h\"[1]\n[2] \"i\"[1]\n[3] \"b\"[1]\n[4] \"b\"[2]\n\n"
      "Switch 4 \"b\"\n[1] \"a\"[3]\n[2] \"a\"[4]\n[3] \"c\"[1]\n\n"
      "Switch 4 \"c\"\n[1] \"b\"[3]\n[2] \"j\"[1]\n\n"
      "Hca 1 \"h\"\n[1] \"a\"[1]\n\nHca 1 \"i\"\n[1] \"a\"[2]\n\nHca 1 \"j\"\n[1] \"c\"[2]\n");
  const Finished check = RunProgram({BuildPath("weft"), "check", dir_.Path("chain.net")});
  EXPECT_EQ(check.status, 0);
  EXPECT_THAT(check.out, testing::EndsWith("Single points of failure:\n"
                                           "  b would cut off 1 host on other switches\n"
                                           "  b:3 to c:1 would cut off 1 host\n"));
}

TEST_F(CheckCommand, ThePageReplacesNoFileOfAnotherKind) {
  Dump("star:hosts=2", "auto");
  const std::string before = ReadFile(tables_);
  EXPECT_EQ(Check("star:hosts=2", "--html", tables_).status, 2);
  EXPECT_EQ(ReadFile(tables_), before);
  for (int time = 0; time < 2; ++time) {
    EXPECT_EQ(Check("star:hosts=2", "--html", dir_.Path("page.html")).status, 0);
  }
}

TEST_F(CheckCommand, ReadsOpenSmsOwnFilesAsItReadsTheStockTools) {
  const Finished dump = RunProgram(
      {BuildPath("weft"), "exec", "--fabric", "ring:switches=5", "--", "sh", "-ec",
       "cd $1; export OSM_TMP_DIR=$1 OSM_CACHE_DIR=$1\n"
       "opensm -F /dev/null -P /dev/null -f log -D 0x43 -s 0 > /dev/null & trap 'kill -9 $!' EXIT\n"
       "weft console expect subnet up within=60s\n"
       "for host in 1 3; do weft console join host$host mgid=ff15::1; done\n"
       "weft console expect multicast from=host1 mgid=ff15::1 reaches=host3\n"
       "for try in $(seq 300); do grep -q 0xC opensm.mcfdbs && break; kill -HUP $!; sleep 0.2; "
       "done\n"
       "ibnetdiscover > fabric.topo; dump_fts > lfts.dump; dump_fts -M > mfts.dump",
       "sh", dir_.path()});
  ASSERT_EQ(dump.status, 0) << dump.out << dump.err;
  const auto judge = [&](const char* fabric, const char* tables, const char* trees) {
    const Finished check = RunProgram({BuildPath("weft"), "check", "--json", dir_.Path(fabric),
                                       dir_.Path(tables), "--multicast-tables", dir_.Path(trees)});
    EXPECT_EQ(check.err, "");
    nlohmann::json report = nlohmann::json::parse(check.out);
    // These depend on the order of the nodes in the file.
    report.erase("busiest_port");
    report.erase("credit_loops");
    return report;
  };
  const nlohmann::json own = judge("opensm-subnet.lst", "opensm.fdbs", "opensm.mcfdbs");
  EXPECT_EQ(own, judge("fabric.topo", "lfts.dump", "mfts.dump"));
  EXPECT_EQ(own["credit_loop"], true);
  EXPECT_EQ(own["multicast_groups"], 1);
}

TEST_F(CheckCommand, NamesAFileOfAnotherFormAndTheCommandForTheRightOne) {
  const Finished dump = RunProgram(
      {BuildPath("weft"), "exec", "--fabric", "star:hosts=2", "--sm", "--", "sh", "-ec",
       ("cd $1; for tool in ibnetdiscover iblinkinfo dump_fts 'dump_fts -M' 'ibnetdiscover -l' "
        "ibstat saquery 'ibtracert 1 2' ibqueryerrors; do $tool > \"$tool\"; done"),
       "sh", dir_.path()});
  ASSERT_EQ(dump.status, 0) << dump.out << dump.err;
  for (const auto& [file, form] :
       std::map<std::string, std::string>{{"dump_fts", "a dump of forwarding tables"},
                                          {"dump_fts -M", "a dump of multicast tables"},
                                          {"ibnetdiscover -l", "a list of nodes"},
                                          {"ibstat", "the output of ibstat"},
                                          {"saquery", "the output of saquery"},
                                          {"ibtracert 1 2", "the output of ibtracert"},
                                          {"ibqueryerrors", "the output of ibqueryerrors"}}) {
    const std::string error = Check(dir_.Path(file), "--routing", "auto").err;
    EXPECT_THAT(error, HasSubstr(":1: this is " + form));
    EXPECT_THAT(error, HasSubstr("`ibnetdiscover`"));
  }
  for (const char* file : {"ibnetdiscover", "iblinkinfo", "dump_fts -M"}) {
    const Finished check = Check("star:hosts=2", "--tables", dir_.Path(file));
    EXPECT_EQ(check.status, 2);
    EXPECT_THAT(check.err, HasSubstr("; unicast tables come from `dump_fts`"));
  }
}

TEST_F(CheckCommand, ReadsIbdiagnetsThreeFiles) {
  const std::string heading = "# This database file was automatically generated by IBDIAG\n\n";
  const auto listed = [](int host) {
    return absl::StrCat("{ CA Ports:01 SystemGUID:", host, "0 NodeGUID:", host, "0 PortGUID:", host,
                        "1 VenID:000002c9 DevID:1003 Rev:00000000 {node", host, " HCA-1} LID:000",
                        host, " PN:01 } { SW Ports:24 SystemGUID:a0 NodeGUID:a0 PortGUID:a0 ",
                        "VenID:000002c9 DevID:c738 Rev:000000a1 {edge} LID:0001 PN:0", host,
                        " } PHY=4x LOG=ACT SPD=14\n");
  };
  dir_.Write("lst", heading + listed(2) + listed(3));
  dir_.Write("fdbs", heading +
                         "osm_ucast_mgr_dump_ucast_routes: Switch 0x00000000000000a0\nPLFT_NUM: 0\n"
                         "LID    : Port : Hops : Optimal\n0x0001 : 000  : 00   : yes\n"
                         "0x0002 : 002  : 00   : yes\n0x0003 : UNREACHABLE\n");
  dir_.Write("mcfdbs",
             heading + "Switch 0x00000000000000a0\nLID    : Out Port(s)\n0xc000 : 0x002 0x003 \n");
  const Finished check = RunProgram({BuildPath("weft"), "check", "--json", dir_.Path("lst"),
                                     dir_.Path("fdbs"), "--multicast-tables", dir_.Path("mcfdbs")});
  const nlohmann::json report = nlohmann::json::parse(check.out);
  EXPECT_EQ(report["hosts"], 2) << check.err;
  EXPECT_EQ(report["unreachable_pairs"], 1);
  EXPECT_EQ(report["multicast_groups"], 1);

  dir_.Write("mcfdbs", "");
  EXPECT_THAT(RunProgram({BuildPath("weft"), "check", dir_.Path("lst"), dir_.Path("fdbs"),
                          "--multicast-tables", dir_.Path("mcfdbs")})
                  .err,
              HasSubstr("the file is empty"));
}

TEST_F(CheckCommand, SaysWhatChangedSinceAnOlderDump) {
  const Finished check = Check("star:hosts=2,rate=4xEDR", "--against", "star:hosts=2");
  EXPECT_EQ(nlohmann::json::parse(check.out)["changes"]["rates_changed"][0],
            "host0:1 to switch0:1: 4xQDR, now 4xEDR");
}

}  // namespace
}  // namespace weft::test
