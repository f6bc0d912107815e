// What the rules judge, what excuses them, and how both are counted.
#include <gmock/gmock.h>

#include "scenarios/invariants/judge.h"
#include "scenarios/runner/interpreter.h"
#include "tests/scenarios/replay_text.h"
#include "tests/support/status.h"

namespace weft::scenarios {
namespace {

using JudgedAndExcused = std::pair<uint64_t, uint64_t>;

JudgedAndExcused CountOf(absl::string_view rule, const std::string& text) {
  const Outcome outcome = Replay(PlanOfText(text).value());
  EXPECT_EQ(outcome.failure, "") << text;
  const auto found = std::ranges::find(outcome.rules, rule, &RuleCount::name);
  if (found == outcome.rules.end()) return {UINT64_MAX, UINT64_MAX};
  return {found->judged, found->excused};
}

TEST(Rules, AnExcuseCoversOnlyTheMessageThatItsFaultMet) {
  const auto after = [](const std::string& faults) {
    return CountOf("cm_answers_repeats", kStarIsUp + faults +
                                             "listen s on=host2 service=1\ndrop RTU\n"
                                             "connect c on=host1 to=host2 service=1\nsleep 20s");
  };
  EXPECT_EQ(after(""), JudgedAndExcused(1, 0));
  EXPECT_EQ(after("refuse SIDR_REQ from=host0 optional=1\nheal\n"), JudgedAndExcused(1, 0));
  EXPECT_EQ(after("refuse RTU skip=1\n"), JudgedAndExcused(1, 1));
}

TEST(Rules, AFaultElsewhereLeavesTheRuleOnLostTablesInForce) {
  const auto [judged, excused] =
      CountOf("sm_activates_over_tables", std::string("fabric star hosts=3\n") +
                                              "drop SubnGet.NodeInfo to=host2\nsm start on=host0\n"
                                              "sm start on=host1\nexpect subnet up");
  EXPECT_EQ(judged, 3);
  EXPECT_EQ(excused, 0);
}

TEST(Rules, AnSmThatDoesWhatItWasToldIsExcused) {
  const std::string no_engine =
      "fabric torus dims=3x3\nsm start on=host0 routing=\"dor,no_fallback\" max_op_vls=1\n"
      "link down switch4:2\nlink down switch0:4";
  EXPECT_EQ(CountOf("subnet_ports_active", no_engine), JudgedAndExcused(0, 1));
  const std::string locked_out =
      "fabric star hosts=2\nsm start on=host0 m_key=1 m_key_protection=2\nexpect subnet up\n"
      "sm kill on=host0\nsm start on=host1 m_key=2";
  EXPECT_EQ(FailureOfText(locked_out), "");
  EXPECT_EQ(FailureOfText("fabric star hosts=2\n"
                          "sm start on=host0 m_key=1 m_key_protection=2 m_key_lease=1\n"
                          "expect subnet up\nsm kill on=host0\nsm start on=host1\n"
                          "sm start on=host0 m_key=2 m_key_protection=1 optional=1"),
            "");
}

TEST(Rules, AnSmThatWasToldToBeSlowIsWaitedFor) {
  EXPECT_EQ(CountOf("subnet_one_master",
                    kStarIsUp + std::string("sm start on=host1 poll=5min\n"
                                            "expect sm on=host1 state=STANDBY\nsm kill on=host0")),
            JudgedAndExcused(1, 0));
}

// In each of these our code does right, in a way that a rule could take for a mistake.
TEST(Rules, RaiseNoFalseAlarm) {
  for (const char* text : {
           // The restarted master shows the ActCount of the old one, which counts as a miss.
           "fabric pair\nsm start on=host0\nsm start on=host1 priority=1\nsleep 10s\n"
           "sm kill on=host0\nsleep 10ms\nsm restart on=host0\nsleep 100us\nsm kill on=host1\n"
           "sm restart on=host1\nsleep 10.00001s\nsm kill on=host1",
           // The first table is empty and late, and that for the repeated request is not empty.
           "fabric star hosts=2\nsm start on=host0\nsleep 100ms\n"
           "delay SubnAdmGetTableResp.* count=2 by=500ms\nsubscribe host1\n"
           "query SubnAdmGetTable.InformInfoRecord on=host0\nsleep 1s",
           // A poll times out while its sender is paused, and its answer comes afterwards.
           "fabric pair\nsm start on=host0\nsm start on=host1\nsleep 2.0001s\npause host0\n"
           "sleep 8s\npause host1\nsleep 1s\nresume host0\nsleep 1us\npause host0\n"
           "resume host1\nsleep 1s",
           // A second master writes back a table's top that it has read before the first set it.
           "fabric ring switches=3\ndrop *.SMInfo count=8\nsm start on=host1\n"
           "sm start on=host0 window=1\nsleep 1s",
           // A paused master hears a link's errors late, and so avoids it for longer.
           "fabric ring switches=2\nsm start on=host0\nbabble switch0:3\nsleep 1s\npause host0\n"
           "sleep 1s\nheal\nsleep 50s",
           // A sweep has given up on a multicast Set, so the next may not be incremental.
           "fabric fattree radix=2\nsm start on=host1 recall_above=0\nsleep 1s\n"
           "join host1 mgid=ff12::1\nsleep 1us\nsm sweep on=host1\nsleep 70s\n"
           "link down host0:1\nsleep 1s",
           // The SA cannot know yet that a standby has ended.
           "fabric pair\nsm start on=host0\nsm start on=host1 priority=1\nsleep 40s\n"
           "sm kill on=host0\nquery SubnAdmGetTable.PortInfoRecord on=host0",
           "fabric pair\nsm start on=host1\nsm start on=host0\nsleep 60s\n"
           "query SubnAdmGetTable.PortInfoRecord on=host0\nsm kill on=host1",
           // A wider cable takes no extended speed from a switch, so the audit may still ask for
           // it.
           "fabric star hosts=1\ndevice on=host0:1 rate=1xEDR\nsm start on=host0\nsleep 100us\n"
           "mute host0\nlink up host0:1 rate=4xQDR\nsleep 10s",
           // A cable moves between a new master's last read and its first Set of P_Keys.
           "fabric ring switches=2 hosts=2\nsm start on=host2 partition_rules=\"Default=0x7fff: "
           "ALL=full; a=0x10: ALL=limited; b=0x20, indx0: 0x0002c9030000000d=full;\"\nsleep 100ms\n"
           "sm start on=host0 partition_rules=\"Default=0x7fff: ALL=full; a=0x10: ALL=limited; "
           "b=0x20, indx0: 0x0002c9030000000d=full;\"\nsleep 220us\nrecable host2:1 switch0:3",
           // A subscriber gets its Reports at its new LID.
           "fabric star hosts=2\nsm start on=host0\nsleep 100ms\nsubscribe host1\nsleep 1ms\n"
           "sm sweep on=host0 lmc=4\nsleep 1ms\njoin host1 mgid=ff12::1\nleave host1 mgid=ff12::1",
           // The first segment of a table comes late, and then the whole table of another SA.
           "fabric star hosts=2\nsm start on=host0\nsleep 1ms\n"
           "query SubnAdmSet.ServiceRecord on=host1 service_id=1 service_gid=$host1.gid\n"
           "query SubnAdmSet.ServiceRecord on=host1 service_id=2 service_gid=$host1.gid\n"
           "sleep 1ms\ndelay SubnAdmGetTableResp.* count=2 by=500ms\n"
           "query SubnAdmGetTable.ServiceRecord on=host1\nsleep 1ms\nsm kill on=host0\n"
           "sm start on=host0\nsleep 1s",
           // The SM that answers in the place of a standby's master is on another adapter.
           "fabric pair\nsm start on=host1 priority=1\nsm start on=host0\nsleep 100us\n"
           "reboot host1 guid=1\nsm start on=host1",
           // After a new prefix, a repeated request begins a second transfer, to another GID.
           "fabric star hosts=2\ndevice on=host0 grh_required=1\nsm start on=host0\nsleep 1ms\n"
           "drop SubnAdmGetTableResp.* count=5\nquery SubnAdmGetTable.NodeRecord on=host1\n"
           "sleep 1ms\nsm sweep on=host0 config_lines=\"subnet_prefix 0xfec0000000000007\"\n"
           "sleep 10s",
           // A better SM that was paused answers polls that have long timed out.
           "fabric star hosts=2\nsm start on=host0\nsm start on=host1 priority=1\nsleep 10.7s\n"
           "pause host1\nsleep 75s\nresume host1\npause host1\nsleep 60s",
           // A trap is still on its way as the sweep begins that finds its link.
           "fabric ring switches=5\nsm start on=host0 recall_above=0\nsleep 1ms\n"
           "link up switch0:3 rate=4xSDR\nsleep 10ms\nlink up switch3:2 rate=4xSDR",
           // An adapter moves to another host, which has booted just as often as its first.
           "fabric star hosts=3\nsm start on=host2 partition_rules=\"t=0x10: ALL=full;\"\n"
           "reboot host0\nsleep 100ms\nreboot host0 guid=1\nreboot host1 guid=0x0002c90300000004\n"
           "sm sweep on=host2 partition_rules=\"u=0x20: ALL=full;\"",
           // The leases of another M_Key run out one hop after the other.
           "fabric fattree radix=2\nsm start on=host0 m_key=1 m_key_protection=2 m_key_lease=12\n"
           "sleep 1ms\nsm stop on=host0\nsm start on=host0",
           // A master with another engine has come and gone.
           "fabric ring switches=2\nsm start on=host1 routing=dor\nsm start on=host0\n"
           "sm sweep on=host1\nsleep 60s\nsm stop on=host0\nsm stop on=host1\n"
           "sm restart on=host1\nsleep 500us\nsm restart on=host0",
           // The SM takes a clone of its own adapter for a loopback plug.
           "fabric pair\nsm start on=host1\nreboot host0 guid=$host1.guid",
           // A second SM starts beside a master whose groups lie on a switch with no top.
           "fabric star hosts=2\nsm start on=host1 config_lines=\"use_mfttop FALSE\"\nsleep 1ms\n"
           "join host0 mgid=:: mlid=0xc020\n"
           "sm start on=host0 config_lines=\"subnet_prefix 0xfec0000000000007\"\nsleep 50s",
           // A light sweep cuts short the writing of a group's tree.
           "fabric fattree radix=2\nsm start on=leaf0-0\nsleep 90.001005s\n"
           "join host0 mgid=ff12::1",
       }) {
    EXPECT_EQ(FailureOfText(text), "") << text;
  }
}

TEST(Rules, AnOptionalLineAllowsItsLateDataAtAnyTime) {
  const auto failure_with = [](const std::string& line) {
    return FailureOfText(kStarIsUp + std::string(R"(hca on=* qpn_reuse=immediate
listen server on=host2 service=1 accept=manual
connect old on=host1 to=host2 service=1
expect event server CONNECT_REQUEST as=old_peer
accept old_peer psn=0
expect event old_peer ESTABLISHED
delay data by=1s
post old bytes=8
destroy old
destroy old_peer
connect new on=host1 to=host2 service=1
expect event server CONNECT_REQUEST as=new_peer
accept new_peer psn=0
sleep 2s
)") + line);
  };
  EXPECT_EQ(failure_with("expect late data new_peer from=old optional=1"), "");
  for (const char* line : {"expect late data new_peer from=old", "expect late data new optional=1",
                           "expect late data new_peer from=new optional=1"}) {
    EXPECT_THAT(failure_with(line), testing::HasSubstr("(rule qp_takes_no_late_data)")) << line;
  }
}

// The software under test is this test: it claims IsSM and answers as an SM of another make would.
class ForeignSm : public testing::Test {
 protected:
  static constexpr fabric::PortRef kPort{NodeId(0), 1};

  ForeignSm() { fabric().SetIsSm(kPort, true); }

  fabric::Fabric& fabric() { return run_.world().fabric(); }
  static mad::Mad Answer(mad::SmState state, uint8_t priority, Guid guid) {
    mad::Mad get = mad::MakeDirectedSmp(mad::Method::kGet, mad::SmInfo::kId, 0, {});
    get.set_payload(mad::SmInfo()
                        .Set(mad::kSmInfo.sm_state, state)
                        .Set(mad::kSmInfo.priority, priority)
                        .Set(mad::kSmInfo.sm_key, 1)
                        .Set(mad::kSmInfo.guid, guid));
    return mad::MakeResponse(get);
  }
  void SayMaster() {
    fabric().Emit(kPort.node,
                  mad::MadSent{.mad = Answer(mad::SmState::kMaster, 1, fabric().port(kPort).guid),
                               .port = kPort.port});
  }
  absl::Status HearOfStandby(uint8_t priority, int times) {
    absl::Status status;
    for (; times > 0 && status.ok(); --times) {
      fabric().Emit(kPort.node,
                    mad::MadReceived{.mad = Answer(mad::SmState::kStandby, priority, Guid(7)),
                                     .port = kPort.port});
      status = run_.CheckInvariants();
      status.Update(run_.Sleep(std::chrono::seconds(10)));
    }
    return status;
  }

  const Plan plan_ = *PlanOfText("fabric pair");
  scenarios::Run run_{plan_.topology, fabric::NodeNames(plan_.topology), 1, {}, {}};
};

TEST_F(ForeignSm, MustHandOverToABetterOne) {
  SayMaster();
  EXPECT_OK(HearOfStandby(/*priority=*/0, /*times=*/10));
  EXPECT_THAT(HearOfStandby(/*priority=*/2, /*times=*/10),
              test::FailsWith(absl::StatusCode::kAborted, "(rule sm_hands_over)"));
}

TEST_F(ForeignSm, MustBringItsSubnetUp) {
  SayMaster();
  run_.judge().JudgeConvergence(run_.judge().ExamineConvergence());
  EXPECT_THAT(run_.CheckInvariants(),
              test::FailsWith(absl::StatusCode::kAborted, "(rule subnet_ports_active)"));
}

TEST_F(ForeignSm, IsNotTakenForMasterOnAnOldAnswer) {
  SayMaster();
  EXPECT_THAT(Interpreter(run_).Execute("expect sm on=host0 state=MASTER within=1s"),
              test::FailsWith(absl::StatusCode::kAborted, "it is silent"));
}

}  // namespace
}  // namespace weft::scenarios
