#include <gmock/gmock.h>

#include "absl/strings/str_split.h"
#include "tests/support/files.h"
#include "tests/support/process.h"

namespace weft::test {
namespace {

TEST(Readme, ItsScenarioPrintsTheLinesThatItShows) {
  const std::vector<std::string> parts = absl::StrSplit(ReadFile(SourcePath("README.md")), "```\n");
  // Text and code alternate: the commands, the scenario, its output.
  ASSERT_GE(parts.size(), 6U);
  const TempDir dir;
  const Finished weft =
      RunProgram({BuildPath("weft"), "run", dir.Write("lost-rtu.weft", parts[3])});
  EXPECT_EQ(weft.status, 0) << weft.err;
  const std::vector<std::string> shown = absl::StrSplit(parts[5], '\n', absl::SkipEmpty());
  ASSERT_GT(shown.size(), 1U);
  for (size_t line = 1; line < shown.size(); ++line)
    EXPECT_THAT(weft.out, testing::HasSubstr(shown[line]));
}

}  // namespace
}  // namespace weft::test
