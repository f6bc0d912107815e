// Files as a shell hands them over: piped, redirected, closed, and named twice.
#include "tests/support/files.h"

#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tests/support/process.h"

namespace weft::test {
namespace {

class UsersFiles : public testing::Test {
 protected:
  UsersFiles() { EXPECT_EQ(Shell("weft sm --fabric star:hosts=2 --once --dump own").status, 0); }

  Finished Shell(const std::string& script) const {
    return RunProgram({"bash", "-c", absl::StrCat("cd \"$1\"; PATH=$2:$PATH; ", script), "bash",
                       dir_.path(), BuildPath("")});
  }

  const TempDir dir_;
};

TEST_F(UsersFiles, ARefusedCommandLeavesThemAsTheyWere) {
  dir_.Write("theirs/fabric.topo", "# Ours.\n" + ReadFile(dir_.Path("own/fabric.topo")));
  ASSERT_EQ(
      Shell("weft explore --seeds 1:1 --out found && weft run -q lost-rtu --seed 2 --pcap old.pcap")
          .status,
      0);
  const std::string checksums = "md5sum own/* theirs/* found/* old.pcap; ls -A . own theirs";
  const std::string before = Shell(checksums).out;
  for (const auto& [script, cause] : std::vector<std::pair<std::string, std::string>>{
           {"weft sm --fabric theirs/fabric.topo --once --dump theirs", "an input"},
           {"weft sm --fabric own/fabric.topo --routing file -U own/lfts.dump --once --dump own",
            "an input"},
           {"weft sm --fabric - --once --trace own/fabric.topo <own/fabric.topo", "an input"},
           {"weft sm --fabric pair --once --dump own --trace own/lfts.dump", "two outputs"},
           {"weft explore --merge found --out found/", "an input"},
           {"weft run lost-rtu --pcap old.pcap --trace absent/t", "cannot write"},
           {"weft run lost-rtu --pcap /dev/stdout", "standard output is taken"},
           {"weft sm --fabric pair --once --pcap old.pcap >>old.pcap", "standard output is taken"},
           {"weft explore --seeds 1:1 --fabric <(cat own/fabric.topo)", "a pipe"}}) {
    const Finished weft = Shell(script);
    EXPECT_EQ(weft.status, 2) << script;
    EXPECT_THAT(weft.err, testing::HasSubstr(cause)) << script;
    EXPECT_EQ(Shell(checksums).out, before) << script;
  }
}

TEST_F(UsersFiles, NoOutputReplacesAFileOfAnotherKind) {
  for (const char* name : {"a.weft", "b.weft", "d/fabric.topo", "e/lfts.dump", "f/summary.json"}) {
    dir_.Write(name, "fabric pair\n");
  }
  ASSERT_EQ(Shell("weft run b.weft --trace t --pcap p --html h --junit j; cp j t.pcap").status, 0);
  const std::string checksums = "md5sum *.weft d/* e/* f/* t p h j t.pcap; ls -AR";
  const std::string before = Shell(checksums).out;
  for (const char* command :
       {"run --junit *.weft", "run --trace *.weft", "run --pcap *.weft", "run --html *.weft",
        "run b.weft --trace p", "run b.weft --pcap t", "run b.weft --html j",
        "run b.weft --junit h", "run b.weft --pcap new --trace a.weft", "trace pcap t a.weft",
        "trace pcap t", "trace html t a.weft", "sm --fabric pair --once --trace a.weft",
        "sm --fabric pair --once --dump d", "sm --fabric pair --once --dump e",
        "exec --fabric pair --pcap a.weft -- true", "explore --seeds 1:1 --out f"}) {
    const Finished weft = Shell(absl::StrCat("weft ", command));
    EXPECT_EQ(weft.status, 2) << command;
    EXPECT_THAT(weft.err, testing::HasSubstr("so it is not replaced")) << command;
    EXPECT_EQ(Shell(checksums).out, before) << command;
  }
  // With no scenario left, the command line itself is refused.
  EXPECT_EQ(Shell("weft run --junit a.weft").status, 2);
  EXPECT_EQ(Shell(checksums).out, before);
  EXPECT_EQ(Shell("weft run b.weft --trace t --pcap p --html h --junit j").status, 0);
}

TEST_F(UsersFiles, ARunWithNoVerdictLeavesItsErrorInPlaceOfOldPasses) {
  dir_.Write("good.weft", "fabric pair\n");
  dir_.Write("bad.weft", "fabric piar\n");
  for (const auto& [rest, status, cause] :
       {std::tuple("bad.weft", 2, "bad.weft:1: "), std::tuple("good.weft --sed 1", 2, "--seed"),
        std::tuple("", 2, "scenarios is required"),
        std::tuple("good.weft --pcap /dev/full", 3, "No space"),
        std::tuple("good.weft >&-", 3, "standard output")}) {
    ASSERT_EQ(Shell("weft run --junit j.xml good.weft").status, 0);
    ASSERT_THAT(ReadFile(dir_.Path("j.xml")), testing::HasSubstr("errors=\"0\""));
    EXPECT_EQ(Shell(absl::StrCat("weft run --junit j.xml ", rest)).status, status) << rest;
    EXPECT_THAT(ReadFile(dir_.Path("j.xml")),
                testing::AllOf(testing::HasSubstr("errors=\"1\""), testing::HasSubstr(cause)));
  }
}

TEST_F(UsersFiles, AKilledRunLeavesNoOldPasses) {
  // Opening the pipe returns once the run has begun to read its scenario.
  Shell(
      "weft run lost-rtu --junit j.xml; mkfifo s; weft run s --junit j.xml & exec 3>s; kill -9 $!");
  EXPECT_THAT(ReadFile(dir_.Path("j.xml")), testing::HasSubstr("the run did not end"));
}

TEST_F(UsersFiles, JUnitGivesRealTimeAndNotSimulatedTime) {
  ASSERT_EQ(Shell("weft run --junit j.xml <(printf 'fabric pair\\nsleep 100000s')").status, 0);
  EXPECT_THAT(ReadFile(dir_.Path("j.xml")),
              testing::ContainsRegex("<testcase [^>]* time=\"[0-9]{1,4}\\.[0-9]*[1-9][0-9]*\""));
}

// The sanitizers cannot start under a limit on the address space.
#if !defined(WEFT_SANITIZE)
TEST_F(UsersFiles, RunningOutOfMemoryIsALackOfTheEnvironment) {
  dir_.Write("big.weft", "fabric fattree radix=56\nsm start on=host0\nexpect subnet up\n");
  const Finished weft = Shell("ulimit -v 120000; weft run big.weft --json --junit j.xml");
  EXPECT_EQ(weft.status, 3);
  for (const std::string& text : {weft.out, weft.err, ReadFile(dir_.Path("j.xml"))}) {
    EXPECT_THAT(text, testing::HasSubstr("out of memory"));
  }
}
#endif

TEST_F(UsersFiles, CommentsAndBlankLinesLeaveTheDigestAsItIs) {
  const auto digest = [&](const std::string& text) {
    dir_.Write("s.weft", text);
    const Finished weft = Shell("weft run -q s.weft");
    EXPECT_EQ(weft.status, 0) << weft.err;
    return weft.out;
  };
  const std::vector<std::string> lines = {"fabric pair", "drop SubnGet.* chance=50% count=2",
                                          "sm start on=host0", "expect subnet up"};
  const std::string plain = digest(absl::StrJoin(lines, "\n"));
  EXPECT_EQ(digest("# A note.\n\n" + absl::StrJoin(lines, "   # Why.\n\n# More.\n")), plain);
  EXPECT_NE(digest(absl::StrJoin(lines, "\n") + "\nsleep 1ms"), plain);
}

TEST_F(UsersFiles, AScenarioPastALimitIsRefused) {
  EXPECT_THAT(Shell("yes '' | head -1000001 | weft run -").err,
              testing::HasSubstr("at most 1000000 lines"));
  EXPECT_THAT(Shell("seq 257 | xargs | weft run -").err, testing::HasSubstr("limit of 256 words"));
}

TEST_F(UsersFiles, AGzipOfNewlinesIsRefusedBeforeItIsUnpacked) {
  // Its end is cut off, which a reader that got so far would report instead.
  ASSERT_EQ(Shell("yes '' | head -17000000 | gzip -1 | head -c -9 >n.gz").status, 0);
  const Finished weft = Shell("weft check n.gz");
  EXPECT_EQ(weft.status, 2);
  EXPECT_EQ(weft.err, "n.gz: more than the limit of 16000000 lines\n");
}

TEST_F(UsersFiles, ASearchDoesNotReplaceTheFindingThatItExplores) {
  dir_.Write("s.weft", "fabric pair\nexpect mad REQ\n");
  ASSERT_EQ(Shell("weft explore s.weft --seeds 1 --out found").status, 1);
  const Finished weft = Shell("weft explore found/*.weft --seeds 1 --out found");
  EXPECT_EQ(weft.status, 2);
  EXPECT_THAT(weft.err, testing::HasSubstr("an input"));
}

TEST_F(UsersFiles, ADumpMayReplaceItself) {
  const std::string before = ReadFile(dir_.Path("own/fabric.topo"));
  EXPECT_EQ(Shell("weft sm --fabric own/fabric.topo --once --dump own").status, 0);
  EXPECT_EQ(ReadFile(dir_.Path("own/fabric.topo")), before);
}

TEST_F(UsersFiles, TextForAClosedStreamStaysOutOfACapture) {
  EXPECT_EQ(Shell("weft run lost-rtu --pcap a; weft run lost-rtu --pcap b >&- 2>&-").status, 3);
  EXPECT_TRUE(ReadFile(dir_.Path("a")) == ReadFile(dir_.Path("b")));
}

TEST_F(UsersFiles, MayBePipedWithTheShellsTextAndInCapitals) {
  const Finished weft = Shell(R"(
      pasted() { printf '%s\n' '[me@head ~]$ cat it' "$@" 'ibwarn: [7] mad_rpc: failed' 'me@head:~# '; }
      pasted 'FABRIC STAR HOSTS=2' 'SM START ON=host0 ROUTING=MINHOP' 'EXPECT SUBNET UP WITHIN=1S' >s.weft
      (pasted; cat own/lfts.dump) >pasted.dump
      weft run -q s.weft && weft sm --once --fabric own/fabric.topo -U - <pasted.dump \
          --partitions <(echo 'Default=0x7fff: ALL=full;') --root-guids <(echo 0x1) \
          --config <(printf '%s\n' 'ROUTING_ENGINE FILE,NO_FALLBACK' 'ROOT_GUID_FILE (NULL)'))");
  EXPECT_EQ(weft.status, 0) << weft.err;
  EXPECT_THAT(weft.out, testing::HasSubstr("file routing"));
}

TEST_F(UsersFiles, NodesOutOfTheSmsReachAreReported) {
  EXPECT_THAT(
      Shell(R"((cat own/fabric.topo; echo 'Switch 2 "x"') | weft sm --once --fabric -)").err,
      testing::HasSubstr("reaches only 3 of the fabric's 4 nodes"));
}

}  // namespace
}  // namespace weft::test
