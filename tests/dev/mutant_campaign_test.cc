// The mutant campaign's verdicts, on a tiny project whose `weft` answers as the real one does.
#include <gmock/gmock.h>

#include <algorithm>
#include <filesystem>

#include "tests/support/files.h"
#include "tests/support/process.h"

namespace weft::test {
namespace {

// It is optimised and joins its sources, so the build's own Searched() has Inlined() inside it.
void WriteProjectToMutate(const TempDir& dir) {
  dir.Write("CMakeLists.txt", R"(cmake_minimum_required(VERSION 3.25)
project(tiny CXX)
set(CMAKE_UNITY_BUILD ON)
add_compile_options(-O2)
add_library(cm STATIC cm/a.cc cm/b.cc)
add_executable(weft main.cc)
target_link_libraries(weft cm)
)");
  dir.Write("cm/a.cc", R"(int Inlined() { return 2; }  // Not 1 + 1.
int Tested() { return 4; }
int Shown() { return 6; }
const char* Unused() { return true ? "a == b" : ""; }
const char (&kFixed)[3] = "ab";
)");
  dir.Write("cm/b.cc", "int Inlined();\nint Searched() { return Inlined(); }\n");
  dir.Write("main.cc", R"(#include <cstdio>
int Searched(), Tested(), Shown();
int main() {
  std::printf("{\"findings\": [%s], \"digest\": \"%d\", \"scenarios\": "
              "[{\"file\": \"a.weft\", \"passed\": %d, \"digest\": \"\"}]}",
              Searched() == 2 ? "" : "{\"seed\": 1, \"cause\": \"a rule\"}", Shown(), Tested() == 4);
})");
  std::filesystem::create_directories(dir.Path("tests/mutants"));
  for (const std::string script : {"campaign.py", "mutations.py", "run.py"}) {
    std::filesystem::copy(SourcePath("tests/mutants/" + script), dir.Path("tests/mutants"));
  }
}

TEST(MutantCampaign, TellsTheOutcomesApartAndGoesOnWhereItStopped) {
  const TempDir dir;
  WriteProjectToMutate(dir);
  ASSERT_EQ(RunProgram({"cmake", "-GNinja", "-S", dir.path(), "-B", dir.Path("build")}).status, 0);
  const std::string campaign = dir.Path("tests/mutants/campaign.py");
  const Finished begun = RunProgram({campaign, dir.Path("build"), "--count", "2"});
  EXPECT_THAT(begun.out, testing::Not(testing::ContainsRegex("all +[34]"))) << begun.err;
  const Finished ended = RunProgram({campaign, dir.Path("build"), "--jobs", "2"});
  EXPECT_EQ(ended.status, 0) << ended.err;
  for (const char* line :
       {"search +[0-9a-f]+ cm/a.cc:1: [^\n]*2 -> 3", "tests +[0-9a-f]+ cm/a.cc:2: [^\n]*a.weft",
        "SURVIVED [0-9a-f]+ cm/a.cc:3", "unseen +[0-9a-f]+ cm/a.cc:4",
        "invalid +[0-9a-f]+ cm/a.cc:5", "all +4 +3 +1 +33% +1 +1\n"}) {
    EXPECT_THAT(begun.out + ended.out, testing::ContainsRegex(line));
  }
  EXPECT_EQ(std::ranges::count(ReadFile(dir.Path("build/mutants/results.jsonl")), '\n'), 5);
}

}  // namespace
}  // namespace weft::test
