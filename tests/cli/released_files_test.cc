// Files that the first release wrote. They are never made anew: users keep such files, and every
// later version must open them.
#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "tests/cli/weft_program.h"

namespace weft::test {
namespace {

std::string Released(const std::string& name) { return SourcePath("tests/cli/released/" + name); }

struct ReleasedTrace {
  const char* name;
  size_t lines;       // How many the release's `weft trace show --all` printed.
  const char* event;  // Words of an event that it holds.
  int replay_status;  // What `weft run` returns for it.
};

constexpr auto kReleasedTraces = std::to_array<ReleasedTrace>({
    {"handshake.trace", 259, "8192 bytes) lost: dropped by a fault", 0},
    {"failure.trace", 84, "REJECTED reason=8", 1},
    // Its topology and partitions exist only inside it, the first still gzipped.
    {"own-files.trace", 323, "SubnSet.P_KeyTable", 0},
    // `weft sm` wrote this one, so it has no scenario to run.
    {"sm.trace", 65, "subnet up", 2},
});

TEST(ReleasedFiles, TracesOpenWholeAndRunAgain) {
  const TempDir dir;
  for (const ReleasedTrace& trace : kReleasedTraces) {
    SCOPED_TRACE(trace.name);
    const std::string path = Released(trace.name);
    const Finished shown = Weft({"trace", "show", "--all", path});
    EXPECT_EQ(shown.status, 0);
    EXPECT_EQ(shown.err, "");
    EXPECT_EQ(std::ranges::count(shown.out, '\n'), trace.lines);
    EXPECT_THAT(shown.out, testing::HasSubstr(trace.event));
    EXPECT_EQ(Weft({"trace", "pcap", path, dir.Path("p")}).status, 0);
    EXPECT_EQ(Weft({"trace", "html", path, dir.Path("h")}).status, 0);
    const Finished replayed = Weft({"run", "-q", path});
    EXPECT_EQ(replayed.status, trace.replay_status) << replayed.err;
  }
}

TEST(ReleasedFiles, AFailureIsStillExplained) {
  const Finished why = Weft({"trace", "why", Released("failure.trace")});
  EXPECT_EQ(why.status, 0) << why.err;
  EXPECT_THAT(why.out, testing::HasSubstr("REJ"));
}

TEST(ReleasedFiles, AnExploreFolderMergesWholeAndItsFindingsStillRun) {
  const TempDir dir;
  const auto old = nlohmann::json::parse(ReadFile(Released("explored/summary.json")));
  const Finished merged =
      Weft({"explore", "--merge", Released("explored"), "--json", "--out", dir.path()});
  EXPECT_EQ(merged.status, 1) << merged.err;
  const auto now = nlohmann::json::parse(merged.out);
  for (const char* key :
       {"runs", "failures", "mads", "simulated_seconds", "findings", "coverage"}) {
    EXPECT_EQ(now.at(key), old.at(key)) << key;
  }
  ASSERT_FALSE(old.at("findings").empty());
  for (const nlohmann::json& finding : old.at("findings")) {
    const Finished replayed =
        Weft({"run", "-q", Released("explored/") + finding.at("file").get<std::string>()});
    // It forges a table entry, which the SM of that release never noticed.
    EXPECT_EQ(replayed.status, 0) << replayed.err;
  }
}

}  // namespace
}  // namespace weft::test
