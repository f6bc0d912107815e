// Each test makes a failure that a user would meet, and looks in its chain of causes for the event
// that a person would blame.
#include <gmock/gmock.h>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "tests/cli/weft_program.h"

namespace weft::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using Lines = std::vector<std::string>;

auto HasLine(const std::string& text) { return Contains(HasSubstr(text)); }

constexpr const char* kConnected =
    "connect c on=host2 to=host1 service=1\nexpect event s.0 ESTABLISHED\n";

class Why : public testing::Test {
 protected:
  // The chain of the failure of `lines`, which follow a listener's start. `weft trace why` must
  // give the same, and its times must never fall.
  Lines ChainOfFailure(const std::string& lines, const std::string& sm_options = "") {
    const Finished run = Record(lines, sm_options);
    EXPECT_EQ(run.status, 1) << run.err;
    const Lines chain = Ask({});
    for (const std::string& line : chain) EXPECT_THAT(run.err, HasSubstr(line));
    return chain;
  }

  Finished Record(const std::string& lines, const std::string& sm_options = "") {
    const std::string text =
        absl::StrCat("fabric star hosts=5\nsm start on=host0 priority=9", sm_options,
                     "\nexpect subnet up\nlisten s on=host1 service=1\n", lines);
    return Weft({"run", "-q", dir_.Write("s.weft", text), "--trace", dir_.Path("s.trace")});
  }

  Lines Ask(Lines words) {
    words.insert(words.begin(), {"trace", "why", dir_.Path("s.trace")});
    const Finished weft = Weft(words);
    EXPECT_EQ(weft.status, 0) << weft.err;
    const Lines chain = absl::StrSplit(weft.out, '\n', absl::SkipEmpty());
    EXPECT_TRUE(std::ranges::is_sorted(chain, {}, [](const std::string& line) {
      return std::stod(line);
    })) << weft.out;
    return chain;
  }

  TempDir dir_;
};

TEST_F(Why, AFailedWriteLeadsToTheSetThatMovedTheLid) {
  dir_.Write("anew.conf", "reassign_lids TRUE\n");
  const Lines chain = ChainOfFailure(
      absl::StrCat(kConnected,
                   "sm stop on=host0\nsm start on=host4 config=anew.conf\nexpect subnet up\n"
                   "post c bytes=64 as=w\nexpect completion w within=30s"));
  EXPECT_THAT(chain, AllOf(HasLine("sm start on=host4"), HasLine("SubnSet.PortInfo"),
                           Contains(ContainsRegex("host1 +takes LID [0-9]+ in place of LID")),
                           HasLine("RETRY_EXC_ERR")));
  EXPECT_THAT(Ask({"RETRY_EXC_ERR"}), HasLine("in place of LID"));
}

TEST_F(Why, ARefusalLeadsToTheRebootThatEndedTheListener) {
  const Lines chain = ChainOfFailure(
      "listen other on=host1 service=2\ndestroy other\nreboot host1\nexpect subnet up\n"
      "connect c on=host2 to=host1 service=1 count=4\nexpect event c.3 ESTABLISHED");
  EXPECT_THAT(chain, AllOf(HasLine("listen s"), HasLine("reboot host1"),
                           HasLine("c.3: event REJECTED reason=8"), Not(HasLine("other")),
                           Not(HasLine("c.1"))));
}

TEST_F(Why, ARefusalLeadsToTheDestroyedListener) {
  EXPECT_THAT(ChainOfFailure(
                  "destroy s\nconnect c on=host2 to=host1 service=1\nexpect event c ESTABLISHED"),
              AllOf(HasLine("destroy s"), HasLine("c: event REJECTED")));
}

TEST_F(Why, AStaleQpnLeadsToTheRebootAndItsTwoQpsStayApart) {
  Record(absl::StrCat(kConnected,
                      "reboot host1\nexpect subnet up\nlisten t on=host1 service=1\n"
                      "connect d on=host2 to=host1 service=1\nsleep 1s"));
  EXPECT_THAT(Ask({"t.0", "REJECTED"}),
              AllOf(HasLine("reboot host1"), Contains(ContainsRegex("host1 +QP 0x40: RTR -> RTS")),
                    Contains(ContainsRegex("host1 +QP 0x40#2: RTR -> RTS"))));
}

TEST_F(Why, OneQpOfManyHasOnlyItsOwnLossesAndTheReboot) {
  Record(
      "connect c on=host2 to=host1 service=1 count=8\nexpect state c.* ESTABLISHED "
      "within=1s\nreboot host1\n"
      "expect subnet up\npost c.* bytes=64\nsleep 30s");
  const Lines chain = Ask({"QP 0x45", "RETRY_EXC_ERR"});
  EXPECT_THAT(chain, AllOf(HasLine("reboot host1"), HasLine("from QP 0x45"),
                           Not(HasLine("from QP 0x44")), Not(HasLine("from QP 0x46"))));
  EXPECT_THAT(chain.back(), HasSubstr("RETRY_EXC_ERR"));
}

TEST_F(Why, AFailedWriteLeadsToThePulledCable) {
  EXPECT_THAT(
      ChainOfFailure(absl::StrCat(kConnected,
                                  "link down host1:1\nsleep 1s\nlink down host3:1\nsleep 1s\n"
                                  "post c bytes=64 as=w\nexpect completion w within=30s")),
      AllOf(HasLine("link down host1:1"), Not(HasLine("link down host3:1")),
            HasLine("RETRY_EXC_ERR")));
}

TEST_F(Why, AFailedWriteLeadsToThePeerThatWasDestroyed) {
  EXPECT_THAT(ChainOfFailure(absl::StrCat(
                  kConnected,
                  "drop DREQ\ndestroy s.0\npost c bytes=64 as=w\nexpect completion w within=30s")),
              AllOf(HasLine("destroy s.0"), HasLine("no such QP")));
}

TEST_F(Why, AFailedWriteAndAMissingPathLeadToTheChangeOfPKeys) {
  dir_.Write("both.conf", "Default=0x7fff: ALL=full;\nDisks=0x10: ALL=full;\n");
  dir_.Write("none.conf", "Default=0x7fff: ALL=full;\n");
  const std::string change =
      "sm stop on=host0\nsm start on=host0 partitions=none.conf\nexpect subnet up\n";
  EXPECT_THAT(
      ChainOfFailure(
          "connect c on=host2 to=host1 service=1 p_key=0x8010\nexpect event c ESTABLISHED\n" +
              change + "post c bytes=64 as=w\nexpect completion w within=30s",
          " partitions=both.conf"),
      AllOf(HasLine("partitions=none.conf"),
            HasLine("takes the P_Keys 0xffff in place of 0xffff 0x8010")));
  EXPECT_THAT(
      ChainOfFailure(
          change + "connect c on=host2 to=host1 service=1 p_key=0x8010\nexpect event c ESTABLISHED",
          " partitions=both.conf"),
      AllOf(HasLine("partitions=none.conf"), HasLine("c: event PATH_ERROR")));
}

TEST_F(Why, AMissingPathLeadsToTheNodeThatIsOff) {
  EXPECT_THAT(ChainOfFailure("poweroff host1\nsleep 5s\nconnect c on=host2 to=host1 "
                             "service=1\nexpect event c ESTABLISHED"),
              AllOf(HasLine("poweroff host1"), HasLine("c: event PATH_ERROR")));
}

TEST_F(Why, AMissingPathLeadsToTheKilledSm) {
  EXPECT_THAT(
      ChainOfFailure(
          "sm kill on=host0\nconnect c on=host2 to=host1 service=1\nexpect event c ESTABLISHED"),
      AllOf(HasLine("sm kill on=host0"), HasLine("c: event PATH_ERROR")));
}

TEST_F(Why, ATimeoutLeadsToThePausedNodeAndShowsItsFirstAndLastRetry) {
  const Lines chain = ChainOfFailure(
      "pause host1\nconnect c on=host2 to=host1 service=1\nexpect event c ESTABLISHED within=2min");
  EXPECT_THAT(chain,
              AllOf(HasLine("pause host1"), HasLine("is paused, and leaves the REQ unread"),
                    Contains(ContainsRegex("^ +6\\.44.*timer: retry$")),
                    Contains(ContainsRegex("^ *103\\.07.*timer: retry  \\(16 times in all\\)"))));
  EXPECT_THAT(chain.back(), HasSubstr("c: event UNREACHABLE"));
}

TEST_F(Why, AnUnansweredRequestLeadsToThePausedListener) {
  const Lines chain = ChainOfFailure(
      "pause s\nconnect c on=host2 to=host1 service=1\nexpect event c ESTABLISHED within=1s");
  EXPECT_THAT(chain, HasLine("pause s"));
  EXPECT_THAT(chain.back(), HasSubstr("not yet due: c: has missed 0 of 16 answers to its REQ"));
}

TEST_F(Why, SaysWhenTheNextRetryIsDue) {
  const Lines chain = ChainOfFailure(
      "drop REQ count=2\nconnect c on=host2 to=host1 service=1\nexpect event c ESTABLISHED");
  EXPECT_THAT(chain, HasLine("drop REQ count=2"));
  EXPECT_THAT(chain.back(), ContainsRegex("not yet due: c: has missed 1 of 16 answers to its REQ; "
                                          "tries again at 12\\.88.*give up at 103\\.07"));
}

TEST_F(Why, SaysWhenTimewaitEnds) {
  const Lines chain = ChainOfFailure(absl::StrCat(
      "drop REQ\n", kConnected, "disconnect c\nexpect event c TIMEWAIT_EXIT within=1s"));
  EXPECT_THAT(chain.back(), ContainsRegex("not yet due: c: will leave timewait at 8\\.59"));
}

TEST_F(Why, SaysHowManyPollsAStandbyHasMissedAndWhenItTakesOver) {
  const Lines chain = ChainOfFailure(
      "sm start on=host4 priority=1\nexpect sm on=host4 state=STANDBY\nsleep 1s\n"
      "sm kill on=host0\nexpect sm on=host4 state=MASTER within=15s");
  EXPECT_THAT(chain, AllOf(HasLine("sm kill on=host0"), Not(HasLine("lost: the SubnTrap"))));
  EXPECT_THAT(chain.back(),
              ContainsRegex("not yet due: SM: has missed 1 of 4 polls.*take over at 40\\."));
}

}  // namespace
}  // namespace weft::test
