#include <gmock/gmock.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "tests/support/background_process.h"
#include "tests/support/files.h"
#include "tests/support/process.h"

namespace weft::test {
namespace {

// The next sweep would mend the table, but a run waits no longer than a day for it.
constexpr const char* kTableSabotage = R"(fabric star hosts=3
sm start on=host0 sweep=2000min
sleep 1s
send SubnSet.LinearForwardingTable from=host1 to=switch0 port_block=hex:ffffffffffffff)";

// It passes until a fault keeps the connection from being made.
constexpr const char* kFragilePromise = R"(fabric pair
sm start on=host0
expect subnet up
listen s on=host1 service=7
connect c on=host0 to=host1 service=7
sleep 1s
restore
expect state c ESTABLISHED)";

constexpr const char* kOneHandshake = R"(fabric pair
sm start on=host0
expect subnet up
listen s on=host1 service=7
connect c on=host0 to=host1 service=7
expect event s.0 ESTABLISHED)";

TEST(ExploreCommand, FailsForAFileThatFailsAsItIsWritten) {
  const TempDir dir;
  const std::string file = dir.Write("s.weft", "fabric pair\nsm start on=host0\nexpect mad REQ\n");
  for (const auto& [flag, value] :
       {std::pair("--seeds", "1:5"), {"--exhaustive", "1"}, {"--time", "1ns"}}) {
    const Finished weft = RunProgram({BuildPath("weft"), "explore", file, flag, value});
    EXPECT_EQ(weft.status, 1) << flag;
    EXPECT_THAT(weft.out, testing::AllOf(testing::StartsWith(file + ":3: expected REQ"),
                                         testing::HasSubstr("fails as it is written")));
  }
}

TEST(ExploreCommand, SaysWhatItJudgedAndCountsItsSchedulesFirst) {
  const TempDir dir;
  const std::string file = dir.Write(
      "s.weft", "fabric pair\nsend RTU from=host0 to=host1\nsend RTU from=host1 to=host0");
  const Finished weft = RunProgram({BuildPath("weft"), "explore", file, "--exhaustive", "2"});
  EXPECT_EQ(weft.status, 0) << weft.err;
  EXPECT_THAT(weft.err, testing::AllOf(testing::StartsWith("about 16 schedules to try\n"),
                                       testing::HasSubstr("16 of 16 runs")));
  for (const auto& [limit, status] : {std::pair("15", 2), {"16", 0}}) {
    EXPECT_EQ(RunProgram({BuildPath("weft"), "explore", file, "--exhaustive", "2",
                          "--max-schedules", limit})
                  .status,
              status);
  }
  EXPECT_THAT(weft.out, testing::AllOf(testing::HasSubstr("passes as it is written"),
                                       testing::HasSubstr("only the invariants judged")));
}

TEST(ExploreCommand, CountsTheRulesAsRunDoes) {
  const TempDir dir;
  const std::string file = dir.Write("s.weft", kOneHandshake);
  const auto rules = [](std::vector<std::string> words) {
    words.insert(words.begin(), BuildPath("weft"));
    words.emplace_back("--json");
    return nlohmann::json::parse(RunProgram(words).out).at("rules");
  };
  const nlohmann::json once = rules({"run", file});
  const nlohmann::json twice = rules({"run", file, file});
  EXPECT_EQ(rules({"explore", file, "--exhaustive", "0", "--out", dir.Path("out")}), once);
  EXPECT_EQ(rules({"explore", "--merge", dir.Path("out")}), once);
  const std::string table =
      RunProgram({BuildPath("weft"), "explore", "--merge", dir.Path("out"), "--coverage"}).out;
  const std::string of_run = RunProgram({BuildPath("weft"), "run", "-q", file, "--coverage"}).out;
  EXPECT_THAT(table, testing::HasSubstr(of_run.substr(of_run.find("\nrule ") + 1)));
  uint64_t judged = 0;
  for (const auto& rule : once.items()) {
    const uint64_t count = rule.value().at("judged");
    judged += count;
    EXPECT_EQ(twice.at(rule.key()).at("judged"), 2 * count);
    EXPECT_THAT(table, testing::ContainsRegex(rule.key() + " +" + std::to_string(count) + " +" +
                                              rule.value().at("excused").dump() + "\n"));
  }
  EXPECT_GT(judged, 0U);
}

TEST(ExploreCommand, RefusesASearchThatIsTooLargeAndWritesNothing) {
  const TempDir dir;
  const Finished weft =
      RunProgram({BuildPath("weft"), "explore", dir.Write("s.weft", kOneHandshake), "--exhaustive",
                  "4", "--out", dir.Path("out")});
  EXPECT_EQ(weft.status, 2);
  EXPECT_THAT(weft.err, testing::HasSubstr("try --exhaustive 3"));
  EXPECT_TRUE(std::filesystem::is_empty(dir.Path("out")));
}

TEST(ExploreCommand, ALineAfterRestoreJudgesAndOnlyTheFaultsShrink) {
  const TempDir dir;
  const Finished weft =
      RunProgram({BuildPath("weft"), "explore", dir.Write("my scenario.weft", kFragilePromise),
                  "--seeds", "1:200", "--first", "--json"});
  ASSERT_EQ(weft.status, 1) << weft.err;
  const nlohmann::json finding = nlohmann::json::parse(weft.out).at("findings").at(0);
  EXPECT_THAT(finding.at("failure"),
              testing::AllOf(testing::StartsWith(finding.at("file")),
                             testing::HasSubstr("expected c in ESTABLISHED")));
  const std::string scenario = finding.at("scenario");
  const auto added = std::ranges::count(scenario, '#');
  EXPECT_TRUE(added >= 1 && added <= 3) << scenario;
  EXPECT_EQ(std::ranges::count(scenario, '\n'), 8 + added) << scenario;
  EXPECT_EQ(RunProgram({BuildPath("weft"), "run", dir.Write("found.weft", scenario)}).status, 1);
}

TEST(ExploreCommand, TheDigestDependsOnTheSeedsAlone) {
  const auto digest = [](const char* seeds, const char* jobs) {
    const Finished weft = RunProgram(
        {BuildPath("weft"), "explore", "--json", "--digest", "--seeds", seeds, "--jobs", jobs});
    return nlohmann::json::parse(weft.out).at("digest");
  };
  EXPECT_EQ(digest("62:65", "1"), digest("62:65", "3"));
  EXPECT_NE(digest("62:65", "1"), digest("62:66", "1"));
}

TEST(ExploreCommand, CtrlCKeepsWhatWasFound) {
  const TempDir dir;
  BackgroundProcess weft({BuildPath("weft"), "explore", dir.Write("s.weft", kFragilePromise),
                          "--time", "10min", "--json", "--out", dir.Path("out")});
  ASSERT_TRUE(Eventually([&] {
    std::error_code missing;
    const std::filesystem::directory_iterator files(dir.Path("out"), missing);
    return std::any_of(begin(files), end(files),
                       [](const auto& file) { return file.path().extension() == ".weft"; });
  }));
  weft.Signal(SIGINT);
  ASSERT_EQ(weft.Wait(), 1);
  const std::string file = nlohmann::json::parse(weft.out()).at("findings").at(0).at("file");
  EXPECT_EQ(RunProgram({BuildPath("weft"), "run", dir.Path("out/" + file)}).status, 1);
}

// With a stand-in for sbatch that runs each task at once.
TEST(ExploreCommand, AJobArrayGivesWhatOneSearchDoes) {
  const TempDir dir;
  std::filesystem::permissions(dir.Write("sbatch", R"(#!/bin/sh
last=0
while [ "${1#--}" != "$1" ]; do
  case $1 in --array=*) last=${1##*-} ;; esac
  shift
done
for task in $(seq 0 "$last"); do SLURM_ARRAY_TASK_ID=$task "$@" >&2; done
echo 1)"),
                               std::filesystem::perms::owner_all);
  const Finished array =
      RunProgram({"env", "PATH=" + dir.path() + ":/usr/bin:/bin", "WEFT=" + BuildPath("weft"),
                  SourcePath("packaging/explore-on-slurm.sh"), "3:22", "3", dir.Path("array")});
  ASSERT_EQ(array.status, 0) << array.err;
  RunProgram({BuildPath("weft"), "explore", "--seeds", "3:22", "--out", dir.Path("one")});
  EXPECT_EQ(ReadFile(dir.Path("array/all/summary.json")), ReadFile(dir.Path("one/summary.json")));
}

TEST(ExploreCommand, AFixedRangeOfSeedsPasses) {
  const Finished weft = RunProgram({BuildPath("weft"), "explore", "--json", "--seeds",
                                    "1:" + std::to_string(WEFT_EXPLORED_SEEDS)});
  EXPECT_EQ(weft.status, 0) << weft.out;
  EXPECT_EQ(nlohmann::json::parse(weft.out)["runs"], WEFT_EXPLORED_SEEDS);
}

TEST(ExploreCommand, AFindingIsAFileThatFailsWithNoSeedAndSurvivesAMerge) {
  const TempDir dir;
  const std::string sabotage = dir.Write("sabotage.weft", kTableSabotage);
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
