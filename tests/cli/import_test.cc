// `weft import`, on recordings of Linux, of real adapters and of OpenSM.
#include <gmock/gmock.h>

#include <filesystem>

#include "absl/strings/str_replace.h"
#include "tests/cli/weft_program.h"

namespace weft::test {
namespace {

using testing::HasSubstr;

class ImportCommand : public testing::Test {
 protected:
  Finished Replay(const std::string& scenario) const {
    return Weft({"run", "-q", dir_.Write("imported.weft", scenario)});
  }

  TempDir dir_;
};

TEST_F(ImportCommand, OurAnswersAreTheKernelsInEachOfItsCaptures) {
  WEFT_SKIP_WITHOUT_SHARED_DATA();
  int captures = 0;
  for (const auto& file : std::filesystem::directory_iterator(SharedPath("captures/linux"))) {
    const Finished import = Weft({"import", file.path()});
    EXPECT_THAT(import.out, HasSubstr("\nexpect mad ")) << file.path();
    EXPECT_THAT(import.err, testing::Not(HasSubstr("began before"))) << file.path();
    const Finished run = Replay(import.out);
    EXPECT_EQ(run.status, 0) << file.path() << run.err;
    ++captures;
  }
  EXPECT_GE(captures, 11);
}

TEST_F(ImportCommand, PlaysEachSideOfANativeCaptureAndCountsWhatItLeftOut) {
  WEFT_SKIP_WITHOUT_SHARED_DATA();
  for (const char* side : {"active", "passive", "2"}) {
    const Finished import =
        Weft({"import", SharedPath("captures/ib-ipoib-cm.pcap"), "--side", side});
    EXPECT_THAT(import.err, HasSubstr("not used: 26 frame(s) without a whole MAD"));
    EXPECT_EQ(Replay(import.out).status, 0) << side;
  }
  const Finished unknown = Weft({"import", SharedPath("captures/ib-ipoib-cm.pcap"), "--side", "9"});
  EXPECT_EQ(unknown.status, 2);
  EXPECT_THAT(unknown.err, HasSubstr("LID 4, LID 1, LID 2"));
}

TEST_F(ImportCommand, PutsThePartiesOnARealFabric) {
  WEFT_SKIP_WITHOUT_SHARED_DATA();
  const Finished import = Weft({"import", SharedPath("captures/ib-ipoib-cm.pcap"), "--fabric",
                                SharedPath("topologies/real/loginoff.topo")});
  EXPECT_THAT(import.out, HasSubstr("fabric file path="));
  const Finished run = Replay(import.out);
  EXPECT_EQ(run.status, 0) << run.err;
}

TEST_F(ImportCommand, ReadsPcapng) {
  WEFT_SKIP_WITHOUT_SHARED_DATA();
  const std::string original = SharedPath("captures/linux/dup-req.pcap");
  const std::string converted = dir_.Path("dup-req.pcap");
  ASSERT_EQ(RunProgram({"tshark", "-r", original, "-F", "pcapng", "-w", converted}).status, 0);
  EXPECT_EQ(Weft({"import", converted}).out, Weft({"import", original}).out);
}

TEST_F(ImportCommand, ARunStopsAtTheFrameWhereOurStackDiffers) {
  WEFT_SKIP_WITHOUT_SHARED_DATA();
  const std::string scenario =
      Weft({"import", SharedPath("captures/linux/timewait-same-id.pcap")}).out;
  const Finished run = Replay(absl::StrReplaceAll(
      scenario, {{"expect subnet up\n", "expect subnet up\ncm on=* timewait_keys=keep\n"}}));
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.err, HasSubstr("stale connection: the REQ brings back comm ID 0x140"));
}

TEST_F(ImportCommand, OurOwnCapturesOfEveryKindOfMessageReplay) {
  const std::string scenario = dir_.Write("all.weft", R"(fabric pair
sm start on=host1
expect subnet up
listen server on=host1 service=1 accept=manual apr=manual
connect client on=host0 to=host1 service=1
sidr asker on=host0 to=host1 service=1
sleep 1s
mra server.0 timeout=22
accept server.1
sleep 1s
accept server.0
sleep 1s
lap client to=host1
sleep 1s
apr server.0
join host0 mgid=ff12::1
connect other on=host0 to=host1 service=1
sleep 1s
accept server.2
sleep 1s
disconnect client
sleep 1s
disconnect other
disconnect server.2
sleep 1s)");
  ASSERT_EQ(Weft({"run", scenario, "--pcap", dir_.Path("all.pcap")}).status, 0);
  for (const char* side : {"active", "passive"}) {
    const Finished import = Weft({"import", dir_.Path("all.pcap"), "--side", side});
    for (const char* type : {" MRA ", " SIDR_REP ", " LAP ", " APR ", " DREP "})
      EXPECT_THAT(import.out, HasSubstr(type));
    const Finished run = Replay(import.out);
    EXPECT_EQ(run.status, 0) << import.out << run.err;
  }
}

TEST_F(ImportCommand, TheLogOf2005GivesItsUnansweredQueriesAlsoFromAMail) {
  WEFT_SKIP_WITHOUT_SHARED_DATA();
  const std::string log = SharedPath("captures/openib2005.osmlog");
  const Finished import = Weft({"import", log});
  EXPECT_THAT(import.err, HasSubstr("none of the 12 SubnAdmGetTable.MCMemberRecord was answered"));
  EXPECT_THAT(import.out,
              testing::ContainsRegex("id=0x976571200000007 within=50ms\nsleep 1s\nsend "
                                     "SubnAdmGetTable.MCMemberRecord [^\n]*id=0x976571200000008"));
  EXPECT_EQ(
      Replay(import.out + "expect count mad SubnAdmGetTableResp.MCMemberRecord mad.status=0 is=12")
          .status,
      0);

  const std::string mail = "> > " + absl::StrReplaceAll(ReadFile(log), {{"\n", "\r\n> > "}});
  EXPECT_EQ(Weft({"import", dir_.Write("openib2005.osmlog", mail)}).out, import.out);
}

TEST_F(ImportCommand, SaysWhyItCannotUseAFile) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"Dear all,\n", "no OpenSM log with MAD dumps"},
      {"SA MAD dump:\nmethod....0x12\n", "1 MAD dump(s) that are cut short"},
      {"SA MAD dump:\nmethod....0x123\n", "report:2: "}};
  for (const auto& [text, cause] : cases) {
    const Finished import = Weft({"import", dir_.Write("report", text)});
    EXPECT_EQ(import.status, 2);
    EXPECT_EQ(import.out, "");
    EXPECT_THAT(import.err, HasSubstr(cause));
  }
}

}  // namespace
}  // namespace weft::test
