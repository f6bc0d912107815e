// A line that passes must have had the chance to fail, and must hold for all that it names.
#include <gmock/gmock.h>

#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "scenarios/runner/interpreter.h"
#include "scenarios/runner/log_counts.h"
#include "scenarios/statements/statements.h"
#include "tests/scenarios/replay_text.h"
#include "tests/support/status.h"

namespace weft::scenarios {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

std::string OnStar(const std::string& lines) { return FailureOfText(kStarIsUp + lines); }

// Lines 4 to 6.
std::string OnceConnected(const std::string& lines) {
  return OnStar(
      "listen s on=host2 service=1\nconnect c on=host1 to=host2 service=1\n"
      "expect event s.0 ESTABLISHED\n" +
      lines);
}

struct FailingForm {
  std::string before;
  std::string rest_of_line;
};

TEST(Expectations, EveryFormCanFail) {
  const std::string stale =
      "reboot host1\nexpect subnet up\nconnect d on=host1 to=host2 service=1\n";
  const std::string post = "post c bytes=8 as=w\n";
  const std::string cut = "sm stop on=host0\nreboot switch0\n";
  const std::map<absl::string_view, FailingForm> forms = {
      {"expect completion", {post, "w status=RETRY_EXC_ERR"}},
      {"expect converged", {cut, ""}},
      {"expect count completion", {post + "sleep 1s\n", "w is=2"}},
      {"expect count event", {"", "c ESTABLISHED is=0"}},
      {"expect count log", {"", "contains=\"subnet up\" is=0"}},
      {"expect count mad", {"", "REQ is=2 within=1s"}},
      {"expect count stale", {stale, "is=0 within=1s"}},
      {"expect counters", {"", "REQ on=host1 sent=2"}},
      {"expect event", {"", "c REJECTED"}},
      {"expect lap", {"", "c LAP_SENT"}},
      {"expect late data", {post, "s.0"}},
      {"expect lft", {"", "switch0 lid=$host1.lid port=1"}},
      {"expect log", {"", "contains=\"on fire\""}},
      {"expect mad", {"", "DREQ"}},
      {"expect multicast", {"", "from=host1 mlid=0xc009 reaches=host2"}},
      {"expect no completion", {post, "w for=1s"}},
      {"expect no event", {"disconnect c\n", "s.0 DISCONNECTED for=1s"}},
      {"expect no log", {"reboot host2\n", "contains=\"trap 128\" for=1s"}},
      {"expect no mad", {"disconnect c\n", "DREP for=1s"}},
      {"expect no stale", {stale, "for=1s"}},
      {"expect p_keys", {"", "host1 is=0x8001"}},
      {"expect port", {"", "host1:1 state=DOWN"}},
      {"expect qp", {"", "c state=ERR"}},
      {"expect routes", {cut, ""}},
      {"expect sm", {"", "on=host0 state=STANDBY"}},
      {"expect stale", {"", ""}},
      {"expect state", {"", "c TIMEWAIT"}},
      {"expect subnet up", {cut, ""}},
  };
  for (const absl::string_view verb : VerbNames()) {
    if (!absl::StartsWith(verb, "expect ")) continue;
    // These need a program, so tests/virtual_time shows them failing.
    if (verb == "expect exit" || verb == "expect output") continue;
    ASSERT_TRUE(forms.contains(verb)) << "no case shows '" << verb << "' failing";
    const FailingForm& form = forms.at(verb);
    const auto line = 7 + std::ranges::count(form.before, '\n');
    EXPECT_THAT(OnceConnected(absl::StrCat(form.before, verb, " ", form.rest_of_line)),
                StartsWith(absl::StrCat("t.weft:", line, ": expected ")))
        << verb;
  }
}

TEST(Expectations, OneOnAGroupHoldsForEveryMember) {
  const std::string three =
      "listen s on=host2 service=1 accept=manual\n"
      "connect c on=host1 to=host2 service=1 count=3\nsleep 1ms\naccept s.0\n";
  EXPECT_THAT(OnStar(three + "reject s.1\nreject s.2\nexpect event c.* ESTABLISHED"),
              HasSubstr("none came for 2 of 3, such as c.1\n  c.1 is in IDLE"));
  const std::string all = three + "accept s.1\naccept s.2\nexpect event c.* ESTABLISHED\n";
  EXPECT_EQ(OnStar(all + "expect state c.* ESTABLISHED\nexpect event s.* ESTABLISHED"), "");
  // Each member's event is taken once.
  EXPECT_THAT(OnStar(all + "expect event c.2 ESTABLISHED"), HasSubstr("none came"));
  EXPECT_THAT(OnStar(all + "disconnect c.1\nexpect event c.* DISCONNECTED"), HasSubstr("2 of 3"));
  EXPECT_THAT(OnStar("listen all on=* service=1\nconnect c on=host1 to=host2 service=1\n"
                     "expect event all.* CONNECT_REQUEST"),
              HasSubstr("2 of 3, such as all.0"));
}

TEST(Expectations, AnEarlierConnectionDoesNotSpeakForThePresentOne) {
  const std::string ended = "disconnect c\nexpect state c IDLE within=10s\n";
  const std::string again = "connect c on=host1 to=host2 service=1\n";
  const std::string first =
      "listen s on=host2 service=1\n" + again + "expect state c ESTABLISHED within=1s\n";
  EXPECT_THAT(OnStar(first + ended + "destroy s\n" + again + "expect event c ESTABLISHED"),
              HasSubstr("c: event REJECTED reason=8"));
  EXPECT_THAT(OnStar(first + ended + again + "expect event c ESTABLISHED within=1ns"),
              HasSubstr("it is of an earlier connection of c"));
  EXPECT_EQ(OnStar(first + ended + again + "expect event c ESTABLISHED\n" +
                   "expect count event c ESTABLISHED is=2"),
            "");
}

TEST(Expectations, AnIdThatAwaitsItsPathHasNotComeBackToIdle) {
  const std::string connect = "connect c on=host1 to=host2 service=1\n";
  const std::string wait = "expect state c IDLE within=1s\n";
  EXPECT_THAT(OnStar("listen s on=host2 service=1\n" + connect + wait),
              HasSubstr("c is in ESTABLISHED"));
  EXPECT_EQ(OnStar(connect + wait + "expect count event c REJECTED is=1"), "");
}

TEST(Expectations, AClaimOfNoneWaitsOutItsWindow) {
  const std::string refused = "connect c on=host1 to=host2 service=1\n";
  EXPECT_THAT(OnStar(refused + "expect count mad REJ is=0 within=1min"),
              HasSubstr("the count is 1"));
  EXPECT_THAT(OnStar(refused + "expect counters REJ on=host2 sent=0 within=1min"),
              HasSubstr("sent is 1"));
  EXPECT_EQ(OnStar(refused + "expect count mad REP is=0 within=1min\nexpect count mad REJ is=1"),
            "");
}

TEST(Expectations, OneThatCannotFailIsRefusedWithWhatWasMeant) {
  const std::vector<std::pair<const char*, const char*>> cases = {
      {"expect no event s DISCONNECTED for=1s", "write s.0 for the first"},
      {"expect count event s ESTABLISHED is=0", "is a listener"},
      {"expect no event c CONNECT_REQUEST for=1s", "the side that connects"},
      {"expect no event s.0 CONNECT_REQUEST for=1s", "comes to its listener; write s"},
      {"expect no event s.* CONNECT_RESPONSE for=1s", "the side that accepts"},
      {"create x on=host0\nexpect no event x REJECTED for=1s", "neither listens nor connects"},
      {"sidr x on=host0 to=host2 service=1\nexpect no event x REJECTED for=1s", "as UNREACHABLE"},
      {"connect g on=host0 to=* service=1\nexpect no event g.2 REJECTED for=1s", "has 2 member"},
      {"connect g on=host0 to=* service=1\nexpect no event g.0.0 REJECTED for=1s", "write 'g.0'"},
      {"expect no event s.0.0 REJECTED for=1s", "write 's.0'"},
      {"expect no event c DISCONNECTED reason=28 for=1s", "has no reason"},
      {"expect no event c REJECTED status=TIMEDOUT for=1s", "is UNREACHABLE"},
      {"expect no event c TIMEWAIT_EXIT private=\"x\" for=1s", "has no private="},
      {"expect log contains=\"\"", "give some text"},
      {"expect no stale on=switch0 for=1s", "a switch has no CM"},
      {"expect no stale on=host2 old=c for=1s", "is on another node"},
      {"expect no stale timewait_min=2s timewait_max=1s for=1s", "is less than"},
  };
  for (const auto& [lines, advice] : cases) {
    EXPECT_THAT(OnceConnected(lines), AllOf(StartsWith("refused: "), HasSubstr(advice))) << lines;
  }
}

TEST(Expectations, OneAboutWhatNeverExistedFails) {
  for (const char* line :
       {"expect no event s.1 DISCONNECTED for=1s", "expect count event s.1 DISCONNECTED is=0",
        "listen t on=host0 service=1\nexpect no event t.* REJECTED for=1s",
        "create x on=host0\npost x bytes=1 as=w optional=1\nexpect no completion w for=1s",
        "expect sm on=host1 state=STOPPED"}) {
    EXPECT_THAT(OnceConnected(line),
                testing::AnyOf(HasSubstr("could not fail"), HasSubstr("none has ever run there")))
        << line;
  }
  EXPECT_EQ(OnceConnected("connect d on=host0 to=host2 service=1\n"
                          "expect no event s.1 DISCONNECTED for=1s"),
            "");
}

TEST(Expectations, AnIdThatIsUsedAgainGetsTheEventsOfItsNewRole) {
  EXPECT_EQ(OnceConnected("disconnect c\nexpect state s.0 IDLE within=10s\n"
                          "listen t on=host0 service=2\nconnect s.0 to=host0 service=2\n"
                          "expect event s.0 CONNECT_RESPONSE"),
            "");
}

TEST(Expectations, ASubnetIsNotUpWhileItsSweepStillWrites) {
  // A switch that went while Sets were under way would cost their retries, which take seconds.
  EXPECT_EQ(FailureOfText("fabric fattree radix=4\nsm start on=host0\nexpect subnet up\n"
                          "expect no mad SubnSet.* for=1s"),
            "");
  EXPECT_EQ(FailureOfText("fabric fattree radix=4\nsm start on=host0\nexpect subnet up\n"
                          "poweroff core0\nexpect subnet up within=100ms"),
            "");
  EXPECT_THAT(OnStar("delay SubnGetResp.* by=100ms count=all\nsm sweep on=host0\n"
                     "expect subnet up within=150ms"),
              HasSubstr("its master is still sweeping"));
}

TEST(Expectations, TheFabricConvergesWhenItsLastTrapIsRepressed) {
  const std::string lost_trap = "sm start on=host2\ndrop SubnTrap.Notice\nsleep 500ms\n";
  EXPECT_THAT(OnStar(lost_trap + "expect converged within=100ms"),
              HasSubstr("still repeats a trap"));
  EXPECT_EQ(OnStar(lost_trap + "expect converged"), "");
}

TEST(Expectations, TheFabricHasNotConvergedBetweenTwoSweepsOfANewMaster) {
  EXPECT_EQ(FailureOfText("fabric star hosts=4\nsm start on=host0\nexpect subnet up\n"
                          "sm start on=host3\nmute host0\nsleep 1s\nheal\nexpect converged"),
            "");
}

TEST(Expectations, AConsoleDoesNotCountWhatItHasNotKept) {
  ASSERT_OK_AND_ASSIGN(const Plan plan, PlanOfText("fabric pair"));
  scenarios::Run run(plan.topology, fabric::NodeNames(plan.topology), 1, {}, {});
  Interpreter console(run);
  ASSERT_OK(console.Execute("sm start on=host0"));
  ASSERT_OK(console.Execute("expect subnet up"));
  EXPECT_THAT(console.Execute("expect count mad SubnSet.PortInfo is=0"),
              test::FailsWith(absl::StatusCode::kAborted, "were not kept"));
  EXPECT_THAT(console.Execute("expect count log contains=\"subnet up\" is=0"),
              test::FailsWith(absl::StatusCode::kAborted, "the count is 1"));
  EXPECT_OK(console.Execute("expect no mad SubnSet.PortInfo for=1s"));
}

TEST(LogCounts, CountALineOnceForEachTextThatItHolds) {
  LogCounts counts;
  for (const char* text : {"ab", "ba", "abab", "c"}) counts.Watch(text);
  counts.Add(NodeId(1), "abab");
  counts.Add(NodeId(2), "xab");
  EXPECT_EQ(counts.Count("ab", std::nullopt), 2);
  EXPECT_EQ(counts.Count("ab", NodeId(2)), 1);
  EXPECT_EQ(counts.Count("ba", NodeId(2)), 0);
  EXPECT_EQ(counts.Count("abab", std::nullopt), 1);
  EXPECT_EQ(counts.Count("c", std::nullopt), 0);
  EXPECT_FALSE(counts.Watch("ab"));
  EXPECT_TRUE(counts.Watch("x"));
  EXPECT_EQ(counts.Count("ab", std::nullopt), 0);
}

}  // namespace
}  // namespace weft::scenarios
