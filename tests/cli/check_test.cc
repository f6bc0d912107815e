// `weft check`, and the default routes as an outside judge sees them.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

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

}  // namespace
}  // namespace weft::test
