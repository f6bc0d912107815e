#include <gmock/gmock.h>

#include "scenarios/invariants/internals/cm_transitions.h"
#include "scenarios/invariants/wind_down.h"
#include "tests/scenarios/replay_text.h"
#include "tests/support/status.h"

namespace weft::scenarios {
namespace {

using testing::HasSubstr;

// Lines 4 and 5.
constexpr const char* kConnect =
    "listen s on=host2 service=1\nconnect c on=host1 to=host2 service=1\n";

std::string FailureAfterConnect(const std::string& lines) {
  return FailureOfText(std::string(kStarIsUp) + kConnect + lines);
}

TEST(Expect, PassesOnWhatHappened) {
  for (
      const char* lines : {
          // An older match passes, and the cursor keeps the order.
          "sleep 1s\nexpect mad REQ\nexpect event s CONNECT_REQUEST\nexpect mad REP\n"
          "expect event c CONNECT_RESPONSE\nexpect mad RTU\nexpect event c ESTABLISHED",
          // It returns at the end of the step, automatic replies included.
          "expect event s CONNECT_REQUEST as=a\nexpect state a REP_SENT\nexpect count mad REP is=1",
          "expect mad RTU\nexpect no mad RTU for=1min",
          // Both ends of the window count.
          "drop REQ\nexpect mad REQ\nexpect mad REQ after=6.442450944s within=6.442450944s",
          "drop REQ\nexpect mad REQ\nsleep 6.442450944s\nexpect count mad REQ is=2",
          "expect mad REQ as=r\nsleep 1s\n"
          "expect mad REP remote_comm_id=$r.local_comm_id local_qpn=$s.0.qpn",
          "expect state c ESTABLISHED within=1ms\nreboot host1\nexpect state c DESTROYED",
          "rewrite REQ set.service_id=2\nexpect mad REQ service_id=1\nexpect event c REJECTED "
          "reason=8",
          "duplicate REP\nsleep 1s\nexpect count mad REP is=1\nexpect count mad RTU is=2",
          "delay REP by=1s\nexpect mad RTU after=1s within=1.001s",
          "drop REQ skip=1 count=all optional=1\nexpect event c ESTABLISHED",
          "pause s\nexpect no event s CONNECT_REQUEST for=1s\nresume s\nexpect event c ESTABLISHED",
          "pause host2\nexpect no mad REP for=1s\nresume host2\nexpect event c ESTABLISHED",
          "pause host2\npause c",                 // The wind-down resumes both.
          "delay REQ by=600min\nexpect mad REQ",  // And it outwaits any delay.
          "poweroff host0\nexpect event c PATH_ERROR\nexpect state c IDLE\n"
          "expect sm on=host0 state=STOPPED",
          "listen t on=host2 service=1 fails=ALREADY_EXISTS\nlisten t on=host0 service=1",
          "listen all on=* service=2\nconnect many on=* to=* service=2 count=2\n"
          "expect state all.*.* ESTABLISHED within=1s\nexpect count event all.* CONNECT_REQUEST "
          "is=12\n"
          "destroy all.*.*\nexpect count event many.* DISCONNECTED is=12 within=1s",
      }) {
    EXPECT_EQ(FailureAfterConnect(lines), "") << lines;
  }
}

TEST(Expect, FailsOnWhatDidNot) {
  const std::vector<std::pair<const char*, const char*>> cases = {
      {"expect lap c UNINIT", "c is in IDLE"},
      {"expect counters REQ on=host1 sent=2 within=1s", "sent is 1"},
      {"expect event s CONNECT_REQUEST private=\"x\"", "its private data is \"\""},
      {"refuse DREQ", "this fault never fired"},
      {"expect mad REJ within=1s", "t.weft:6: expected REJ within 1s; none came"},
      {"expect mad RTU\nexpect mad REQ", "it is not after the last match or 'mark'"},
      {"sleep 1s\nmark\nexpect event c ESTABLISHED", "t.weft:8: expected event c ESTABLISHED"},
      {"expect mad REQ service_id=2", "service_id: expected 0x2, actual 0x1"},
      {"expect mad REQ to=host0", "it is not to host0"},
      {"drop REQ\nexpect mad REQ\nexpect mad REQ within=6.442450943s", "timer is due in 1ns"},
      {"expect mad REP after=1s", "expected REP between 1s and 11s; it came after"},
      {"sleep 1s\nexpect mad REP after=0s", "before this line began"},
      {"expect no mad RTU for=1s", "expected no RTU for 1s; one came"},
      {"sleep 1s\ndisconnect c\nmark\nexpect no mad DREQ for=0s", "one came"},
      {"expect count mad REQ is=1", "expected 1 of REQ; the count is 0"},
      {"sleep 1s\nexpect count event c ESTABLISHED is=2", "the count is 1"},
      {"expect state c ESTABLISHED", "expected c in ESTABLISHED; c is in IDLE"},
      {"expect state s.0 IDLE", "s.0 does not exist"},
      {"destroy s\nexpect event c REJECTED reason=28", "expected 28, actual 8"},
      {"expect stale", "none came"},
      {"expect log contains=\"on fire\"", "it does not contain \"on fire\""},
      {"expect sm on=host0 state=STANDBY", "to be STANDBY within 10s; it is MASTER"},
      {"disconnect c", "t.weft:6: disconnect failed with FAILED_PRECONDITION"},
      {"disconnect c fails=UNAVAILABLE", "to fail with UNAVAILABLE; it failed with FAILED_PRE"},
      {"destroy c fails=UNAVAILABLE", "it succeeded"},
      {"drop DREQ\nsleep 1s\nheal", "t.weft:6: this fault never fired"},
      {"sm kill on=host0\nexpect subnet up", "no SM is master"},
      {"drop SubnSet.* count=all\nreboot host1\nexpect subnet up", "is not Active"},
  };
  for (const auto& [lines, failure] : cases) {
    EXPECT_THAT(FailureAfterConnect(lines),
                testing::AllOf(testing::StartsWith("t.weft:"), HasSubstr(failure)))
        << lines;
  }
}

// An SM reads each switch's SwitchInfo every ten seconds.
TEST(Expect, AnOptionalOneSeesAllSinceTheMarkAndKeepsNoMore) {
  const auto kept_and_time = [](const std::string& lines) {
    const absl::StatusOr<Plan> plan = PlanOfText(kStarIsUp + lines);
    scenarios::Run* run = nullptr;
    std::pair<size_t, Time> result;
    const Outcome outcome =
        Replay(plan.value(), {.before_first_line = [&](scenarios::Run& started) { run = &started; },
                              .after_last_line =
                                  [&] {
                                    result = {run->history().entries().size(), run->now()};
                                  }});
    EXPECT_EQ(outcome.failure, "");
    return result;
  };
  const auto [kept, time] = kept_and_time("sleep 105s\nmark\nsleep 10s\nsleep 100s");
  EXPECT_EQ(kept_and_time("sleep 105s\nmark\nsleep 10s\n"
                          "expect mad SubnGet.SwitchInfo optional=1\nsleep 100s"),
            std::pair(kept + 1, time));
}

TEST(Expect, ASubnetIsUpWithoutTheNodesThatCannotBeManaged) {
  for (const char* fault : {"mute host2", "drop SubnGetResp.* from=host2 count=all"}) {
    EXPECT_EQ(FailureOfText(std::string("fabric star hosts=3\n") + fault +
                            "\nsm start on=host0\nexpect subnet up\n"
                            "create c on=host2\nconnect c to=host1 service=1 fails=UNAVAILABLE"),
              "");
  }
}

TEST(Send, SpeaksForAScriptedNode) {
  EXPECT_EQ(FailureOfText(kStarIsUp + std::string(R"(
script host1
listen s on=host2 service=1 accept=manual
send REQ from=host1 to=host2 service_id=1 private_data="hi"
expect mad REQ local_ca_guid=$host1.guid primary_remote_port_lid=$host2.lid max_cm_retries=15 as=req
expect event s CONNECT_REQUEST as=a
send REJ from=host1 to=host2 local_comm_id=$req.local_comm_id reason=4
expect event a REJECTED reason=4
send SubnAdmGet.PathRecord from=host1 to=host0 sgid=$host1.gid dlid=$host2.lid
expect mad SubnAdmGet.PathRecord sa.component_mask=0x18
expect mad SubnAdmGetResp.PathRecord mad.status=0 dgid=$host2.gid
send SubnAdmGetTable.PathRecord from=host1 to=host0 sgid=$host1.gid numb_path=1
expect mad SubnAdmGetTableResp.PathRecord rmpp.segment_number=2 rmpp.last=1 within=1ms
expect no mad SubnAdmGetTableResp.PathRecord for=1min
expect count mad SubnAdmGetTable.PathRecord is=1)")),
            "");
}

TEST(Send, DirectsAnSmpWhereThereAreNoLids) {
  EXPECT_EQ(FailureOfText("fabric ring switches=4\nsend SubnGet.NodeInfo from=host0 to=host2\n"
                          "expect mad SubnGetResp.NodeInfo node_guid=$host2.guid smp.hop_count=4"),
            "");
}

TEST(Replay, TheSeedChangesIdentifiersAndNeverOrder) {
  struct Outline : mad::EventSink {
    void OnEvent(const mad::Event& event) override {
      steps.emplace_back(event.time, event.node, event.body.index());
    }
    std::vector<std::tuple<Time, NodeId, size_t>> steps;
  } first, second;
  ASSERT_OK_AND_ASSIGN(const Plan plan, PlanOfText(std::string(kStarIsUp) + kConnect + "sleep 1s"));
  const std::string digest = Replay(plan, {.seed = 1, .sinks = {&first}}).digest;
  EXPECT_NE(Replay(plan, {.seed = 2, .sinks = {&second}}).digest, digest);
  EXPECT_EQ(first.steps, second.steps);
  EXPECT_EQ(Replay(plan, {.seed = 1}).digest, digest);
}

TEST(Invariants, ASubnetThatStaysBrokenFails) {
  const std::string damage =
      "expect subnet up\nsleep 1s\n"
      "send SubnSet.LinearForwardingTable from=host1 to=switch0 port_block=hex:ffffffffff";
  // Only the audit of the timed sweeps notices a table that is changed behind the SM's back.
  EXPECT_THAT(FailureOfText("fabric star hosts=3\nsm start on=host0 sweep=3000min\n" + damage),
              HasSubstr("after the last line, host1:1 cannot reach"));
  EXPECT_EQ(FailureOfText("fabric star hosts=3\nsm start on=host0\n" + damage), "");
}

class EmptyRun : public testing::Test {
 protected:
  const Plan plan_ = *PlanOfText("fabric pair");
  scenarios::Run run_{plan_.topology, fabric::NodeNames(plan_.topology), 1, {}, {}};
};

TEST_F(EmptyRun, WhatIsLeftAfterTeardownIsNamed) {
  const auto qp = run_.world().host(NodeId(1))->verbs().CreateQp({});
  EXPECT_THAT(scenarios::TearDown(run_),
              test::FailsWith(absl::StatusCode::kAborted, "host1 still has 1 QP"));
}

TEST_F(EmptyRun, TimeMustAdvance) {
  std::function<void()> again = [&] { run_.world().queue().After({}, again); };
  again();
  EXPECT_THAT(run_.Sleep(Duration(1)),
              test::FailsWith(absl::StatusCode::kAborted, "does not advance"));
}

std::string ViolationOf(const std::vector<mad::EventBody>& events) {
  const traces::EventFormatter formatter({"host0"});
  Verdicts verdicts(formatter);
  CmTransitions checker(formatter, verdicts);
  for (const mad::EventBody& body : events) checker.OnEvent({.node = NodeId(0), .body = body});
  return verdicts.violation().value_or(Violation{}).text;
}

TEST(Invariants, TheCmKeepsToItsTableAndRaisesEachEventOnce) {
  const auto change = [](const char* from, const char* trigger, const char* to) {
    return mad::StateChanged{mad::Subject::kCmId, 7, from, to, trigger};
  };
  const auto born = change("", "REQ", "REQ_RCVD");
  const auto rejected = change("REQ_RCVD", "REJ", "IDLE");
  const mad::Raised event{mad::Subject::kCmId, 7, "REJECTED"};
  EXPECT_EQ(ViolationOf({born, rejected, event}), "");
  EXPECT_THAT(ViolationOf({born, rejected, event, event}), HasSubstr("raised twice"));
  EXPECT_THAT(ViolationOf({born, change("REQ_RCVD", "RTU", "ESTABLISHED")}),
              HasSubstr("not in the table"));
  EXPECT_THAT(ViolationOf({born, change("IDLE", "listen", "LISTEN")}),
              HasSubstr("with no transition"));

  const auto lap = [](const char* from, const char* trigger, const char* to) {
    return mad::StateChanged{mad::Subject::kAltPath, 7, from, to, trigger};
  };
  const auto accepted = change("REQ_RCVD", "accept", "REP_SENT");
  const auto established = change("REP_SENT", "RTU", "ESTABLISHED");
  const auto proposed = lap("UNINIT", "LAP", "LAP_RCVD");
  const mad::Raised request{mad::Subject::kCmId, 7, "ALT_PATH_REQUEST"};
  EXPECT_EQ(ViolationOf({born, accepted, established, proposed, request}), "");
  EXPECT_THAT(ViolationOf({born, accepted, established, request}), HasSubstr("raised twice"));
  EXPECT_THAT(ViolationOf({born, accepted, proposed}), HasSubstr("outside ESTABLISHED"));
  EXPECT_THAT(ViolationOf({born, accepted, established, lap("UNINIT", "APR", "IDLE")}),
              HasSubstr("not in the table"));
}

}  // namespace
}  // namespace weft::scenarios
