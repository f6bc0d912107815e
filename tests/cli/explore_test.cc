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

constexpr const char* kTableSabotage = R"(fabric star hosts=3
sm start on=host0
sleep 1s
send SubnSet.LinearForwardingTable from=host1 to=switch0 port_block=hex:ffffffffffffff)";

TEST(ExploreCommand, CtrlCKeepsWhatWasFound) {
  const TempDir dir;
  BackgroundProcess weft({BuildPath("weft"), "explore", dir.Write("sabotage.weft", kTableSabotage),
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
