// The mutant runner's verdicts, on a project of two lines whose `weft` prints a sum.
#include <gmock/gmock.h>

#include <filesystem>

#include "absl/strings/str_format.h"
#include "tests/support/files.h"
#include "tests/support/process.h"

namespace weft::test {
namespace {

constexpr const char* kSoundSum = "int Sum() { return 2; }";

void WriteTinyProject(const TempDir& dir) {
  dir.Write("CMakeLists.txt", R"(cmake_minimum_required(VERSION 3.25)
project(tiny CXX)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_library(sum STATIC sum.cc)
add_executable(weft main.cc)
target_link_libraries(weft sum)
)");
  dir.Write("sum.cc", std::string(kSoundSum) + "\n");
  dir.Write("main.cc", R"(#include <cstdio>
int Sum();
int main() { std::printf("sum is %d\n", Sum()); return Sum() == 2 ? 0 : 1; }
)");
  std::filesystem::create_directories(dir.Path("tests/mutants"));
  std::filesystem::copy(SourcePath("tests/mutants/run.py"), dir.Path("tests/mutants"));
}

struct TinyMutant {
  const char* expect;
  const char* before;
  const char* after;
  const char* verdict;
};

TEST(MutantRunner, AcceptsOnlyTheExpectedFailure) {
  const std::vector<TinyMutant> mutants = {
      {"sum is 3", kSoundSum, "int Sum() { return 3; }", "caught  0"},
      {"sum is 3", kSoundSum, "int Sum() { return 4; }", "1: a.weft fails, but without 'sum is 3'"},
      {"sum is 3", kSoundSum, "int Sum() { return 1 + 1; }", "2: a.weft passes in spite of"},
      {"sum is 3", kSoundSum, "int Sum() {", "3: it does not compile"},
      {"sum is 3", "int Old();", "int New();", "4: the patch no longer applies"},
      {"sum is", kSoundSum, "int Sum() { return 3; }", "5: a run without the defect prints"},
      {"", kSoundSum, "int Sum() { return 3; }", "6: it needs one 'Scenario:' line"}};
  const TempDir dir;
  WriteTinyProject(dir);
  for (size_t i = 0; i < mutants.size(); ++i) {
    dir.Write(absl::StrFormat("tests/mutants/%d.patch", i),
              absl::StrFormat("Scenario: a.weft\nExpect: %s\n\n--- a/sum.cc\n+++ b/sum.cc\n"
                              "@@ -1 +1 @@\n-%s\n+%s\n",
                              mutants[i].expect, mutants[i].before, mutants[i].after));
  }
  ASSERT_EQ(RunProgram({"cmake", "-GNinja", "-S", dir.path(), "-B", dir.Path("build")}).status, 0);

  const Finished all = RunProgram({dir.Path("tests/mutants/run.py"), dir.Path("build")});
  EXPECT_EQ(all.status, 1) << all.err;
  for (const TinyMutant& mutant : mutants) EXPECT_THAT(all.out, testing::HasSubstr(mutant.verdict));
  EXPECT_EQ(RunProgram({dir.Path("tests/mutants/run.py"), dir.Path("build"), "0"}).status, 0);
  EXPECT_EQ(ReadFile(dir.Path("sum.cc")), std::string(kSoundSum) + "\n");
}

}  // namespace
}  // namespace weft::test
