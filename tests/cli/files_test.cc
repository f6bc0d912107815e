// Files as a shell hands them over: piped, redirected, closed, and named twice.
#include "tests/support/files.h"

#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"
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
  ASSERT_EQ(Shell("weft explore --seeds 1:1 --out found && echo old >old.pcap").status, 0);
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
