// ./dev against stand-ins for the package tools and CMake, so nothing is installed or built.
#include <gmock/gmock.h>

#include <filesystem>

#include "tests/support/files.h"
#include "tests/support/process.h"

namespace weft::test {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

class Dev : public testing::Test {
 protected:
  Dev() {
    std::filesystem::copy(SourcePath("dev"), dir_.Path("dev"));
    std::filesystem::create_directory(dir_.Path("build"));
    // Everything is installed but these two.
    Program("bin/dpkg-query", "case $3 in libabsl-dev | tshark) exit 1 ;; esac; printf installed");
    Program("bin/apt-get", "echo \"apt-get $*\"");
    Program("bin/cmake", "");
    Program("bin/id", "echo 0");
    Program("tests/mutants/run.py", "");
  }

  void Program(const std::string& path, const std::string& script) const {
    std::filesystem::permissions(dir_.Write(path, "#!/bin/sh\n" + script + "\n"),
                                 std::filesystem::perms::owner_all);
  }

  Finished Run(std::vector<std::string> words) const {
    words.insert(words.begin(),
                 {"env", "PATH=" + dir_.Path("bin") + ":/usr/bin:/bin", dir_.Path("dev")});
    return RunProgram(words);
  }

  // Its last argument is the report's path.
  void CtestReports(const std::string& status, int exit_status) const {
    Program("bin/ctest", "for last; do :; done; echo '<testcase name=\"a\" status=\"" + status +
                             "\">' >\"$last\"; exit " + std::to_string(exit_status));
  }

 private:
  const TempDir dir_;
};

TEST_F(Dev, InstallsOnlyWhatTheCommandLacks) {
  const Finished dev = Run({"build"});
  EXPECT_EQ(dev.status, 0);
  EXPECT_THAT(dev.err, HasSubstr("--no-install-recommends libabsl-dev\n"));
  EXPECT_EQ(dev.out, "");
}

TEST_F(Dev, WithoutRootSaysWhatItNeeds) {
  Program("bin/id", "echo 1000");
  const Finished dev = Run({"test"});
  EXPECT_EQ(dev.status, 3);
  EXPECT_THAT(dev.err, HasSubstr("apt-get install libabsl-dev tshark\n"));
  EXPECT_THAT(dev.err, Not(HasSubstr("apt-get update -qq")));
}

TEST_F(Dev, SaysThatTestsWereSkippedAndFailsIfAskedTo) {
  CtestReports("notrun", 0);
  const Finished dev = Run({"test"});
  EXPECT_EQ(dev.status, 0);
  EXPECT_THAT(dev.err, HasSubstr("1 test runs were skipped"));
  EXPECT_THAT(Run({"test", "--all"}).err, HasSubstr("3 test runs were skipped"));
  EXPECT_EQ(Run({"test", "--no-skips"}).status, 1);
}

TEST_F(Dev, FailsIfATestOrAMutantDoes) {
  CtestReports("fail", 8);
  EXPECT_EQ(Run({"test"}).status, 1);
  CtestReports("run", 0);
  EXPECT_EQ(Run({"test", "--all", "--no-skips"}).status, 0);
  Program("tests/mutants/run.py", "exit 1");
  EXPECT_EQ(Run({"test", "--all"}).status, 1);
  EXPECT_EQ(Run({"test", "--rest"}).status, 1);
}

TEST_F(Dev, FailsIfTheBuildDoes) {
  CtestReports("run", 0);
  Program("bin/cmake", "case $* in *--build*) ;; *) exit 1 ;; esac");
  EXPECT_EQ(Run({"test"}).status, 1);
  Program("bin/cmake", "case $* in *--build*) exit 1 ;; esac");
  EXPECT_EQ(Run({"test"}).status, 1);
}

TEST_F(Dev, TheQuickTestsNeedNoBrowserAndNoGuest) {
  CtestReports("run", 0);
  Program("bin/dpkg-query", "exit 1");
  const Finished quick = Run({"test"});
  EXPECT_THAT(quick.err, HasSubstr("the quick tests took"));
  EXPECT_THAT(quick.err, Not(testing::ContainsRegex("chromium|qemu|mutants")));
  EXPECT_THAT(Run({"test", "--all"}).err, testing::ContainsRegex("chromium.*qemu"));
}

TEST_F(Dev, RefusesBadUsage) {
  EXPECT_EQ(Run({}).status, 2);
  EXPECT_EQ(Run({"biuld"}).status, 2);
  EXPECT_EQ(Run({"lint", "nowhere"}).status, 2);
}

}  // namespace
}  // namespace weft::test
