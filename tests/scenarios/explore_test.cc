#include <gmock/gmock.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <new>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "scenarios/explore/cause.h"
#include "scenarios/explore/explorer.h"
#include "scenarios/explore/generator.h"
#include "scenarios/explore/shrinker.h"
#include "scenarios/explore/variations.h"
#include "tests/scenarios/replay_text.h"
#include "tests/support/files.h"
#include "tests/support/status.h"

namespace weft::scenarios {
namespace {

constexpr const char* kHandshake =
    "fabric pair\nsm start on=host0\nexpect subnet up\nlisten s on=host1 service=1\n"
    "connect c on=host0 to=host1 service=1\nexpect event s.0 ESTABLISHED\n";

// Only a sweep mends this, and a run waits no longer than a day for one.
constexpr const char* kSabotage =
    "send SubnSet.LinearForwardingTable from=host1 to=switch0 port_block=hex:ffffffffffffff\n";

TEST(Generator, UsesEveryKindOfLine) {
  std::string all;
  for (uint64_t seed = 1; seed <= 300; ++seed) {
    ASSERT_OK_AND_ASSIGN(const Plan plan, GenerateScenario(seed, nullptr));
    all += plan.text;
  }
  for (const char* line : {"\nlisten ",
                           "\nconnect ",
                           "\nsidr ",
                           "\naccept ",
                           "\nreject ",
                           "\nmra ",
                           "\nconfirm ",
                           "\nlap ",
                           "\nnotify ",
                           "\ndisconnect ",
                           "\ndestroy ",
                           "\npost ",
                           "\nreceive ",
                           "\njoin ",
                           "\nleave ",
                           "\nsubscribe ",
                           "\nunsubscribe ",
                           "\ndevice ",
                           " config_lines=",
                           " qos_rules=",
                           "GetMulti.MultiPathRecord",
                           "Set.ServiceRecord",
                           "GetTable.MCMemberRecord",
                           "GetTable.P_KeyTableRecord",
                           "\nsend SubnTrap.Notice",
                           "\nsend REP ",
                           "InformInfo from",
                           "\nsend SubnAdmGetTable",
                           "\ndrop ",
                           "\ndrop data",
                           "\nduplicate ",
                           "\ndelay ",
                           "\ndelay data",
                           "\ndrop *.* link=",
                           " rate=1xSDR\n",
                           "\nrestore\n",
                           "\nsm restart ",
                           "\nrewrite ",
                           "\nlink down ",
                           "\nlink up ",
                           "\nreboot ",
                           "\npoweroff ",
                           "\nmute ",
                           "\npause ",
                           "\nsm stop ",
                           "\nsm kill ",
                           "\nsm sweep ",
                           " lmc=1",
                           " m_key=",
                           " qos=1",
                           " chance=",
                           "ring switches=2 hosts=2",
                           " qpn_reuse=",
                           " timewait_keys=",
                           "\nrefuse ",
                           "\nrecable ",
                           "\nbabble ",
                           "\nremove device ",
                           "\nexpect mad ",
                           "\nquery ",
                           "SubnSet.SMInfo from",
                           " peer=1",
                           " alt_to=",
                           " PATH_MIG",
                           " partition_rules=",
                           " routing=",
                           "\napr ",
                           "\nud ",
                           "\nrc ",
                           "\nattach ",
                           "\ndetach ",
                           " private=",
                           " service_mask=",
                           " ack_timeout=",
                           " psn=",
                           " data=",
                           " set.packet_life_time=",
                           " reconfigure=0",
                           " guid=",
                           " grh_required=1",
                           "\nsend SubnSet.LinearForwardingTable",
                           " recall_above="}) {
    EXPECT_TRUE(absl::StrContains(all, line)) << line;
  }
}

TEST(Generator, NamesNoSwitchInAFaultOnCmMessagesOrData) {
  const auto is_wasted = testing::ContainsRegex(
      "\n(drop|delay|duplicate|refuse) ([A-Z_]+|data|ack) "
      "[^\n]*(from|to)=(switch|leaf|spine|core)");
  for (uint64_t seed = 1; seed <= 100; ++seed) {
    EXPECT_THAT(GenerateScenario(seed, nullptr)->text, testing::Not(is_wasted));
  }
}

TEST(Isolation, ACrashOrAHangIsAVerdictAndTheRestStillRun) {
  std::map<uint64_t, std::string> failures;
  const auto trial = [](uint64_t index) {
    if (index == 2) {
      std::fputs("x.cc:1: check failed: it holds (a == 7)\n", stderr);
      std::abort();
    }
    for (volatile bool spin = index == 3; spin;) {
    }
    return Verdict();
  };
  ASSERT_OK(RunIsolated(
      1, 6, {.jobs = 2, .time_limit = std::chrono::milliseconds(500)}, trial,
      [&](uint64_t index, const Verdict& verdict) { failures[index] = CauseOf(verdict.failure); }));
  EXPECT_EQ(failures, (std::map<uint64_t, std::string>{{1, ""},
                                                       {2, "check failed: it holds"},
                                                       {3, std::string(kHang)},
                                                       {4, ""},
                                                       {5, ""},
                                                       {6, ""}}));
}

TEST(Isolation, AWorkerThatRunsOutOfMemoryEndsTheSearchWithNoFinding) {
  // The first is what operator new does when it fails, and the second is what the kernel does.
  for (void (*run_out)() : {+[] { std::get_new_handler()(); }, +[] { raise(SIGKILL); }}) {
    const auto trial = [&](uint64_t index) {
      if (index == 2) run_out();
      return Verdict();
    };
    EXPECT_THAT(
        RunIsolated(1, 3, {}, trial,
                    [](uint64_t, const Verdict& verdict) { EXPECT_EQ(verdict.failure, ""); }),
        test::FailsWith(absl::StatusCode::kResourceExhausted, "in run 2"));
  }
}

TEST(Isolation, ASlowTrialDoesNotHoldUpHalfOfTheRest) {
  constexpr uint64_t kFirst = UINT64_MAX - 39;
  std::array<int, 2> gate{};
  ASSERT_EQ(pipe(gate.data()), 0);
  const auto trial = [&](uint64_t index) {
    pollfd opened{.fd = gate[0], .events = POLLIN};
    const bool passes = index != kFirst || poll(&opened, 1, /*timeout=*/60'000) == 1;
    return Verdict{.failure = passes ? "" : "the others never got that far"};
  };
  std::multiset<uint64_t> tried;
  ASSERT_OK(RunIsolated(kFirst, UINT64_MAX, {.jobs = 2}, trial,
                        [&](uint64_t index, const Verdict& verdict) {
                          EXPECT_EQ(verdict.failure, "");
                          tried.insert(index);
                          if (tried.size() != 30) return;
                          EXPECT_EQ(write(gate[1], "", 1), 1);
                        }));
  EXPECT_EQ(tried.size(), 40);
  EXPECT_EQ(std::set(tried.begin(), tried.end()).size(), 40);
  for (const int end : gate) close(end);
}

TEST(Cause, LeavesOutNamesAndNumbersButNotTheRule) {
  const std::string rule = ": invariant broken: a CM transition is not in the table\n  ";
  EXPECT_EQ(CauseOf("a:1" + rule + "0.1s host0 c: IDLE -> TIMEWAIT (REJ)"),
            CauseOf("b:9" + rule + "7.5s host3 other: IDLE -> TIMEWAIT (REJ)"));
  EXPECT_NE(CauseOf("a:1" + rule + "0.1s host0 c: IDLE -> TIMEWAIT (REJ)"),
            CauseOf("a:1" + rule + "0.1s host0 c: IDLE -> TIMEWAIT (RTU)"));
}

TEST(Shrinker, KeepsOnlyWhatTheFailureNeeds) {
  ASSERT_OK_AND_ASSIGN(
      const Plan plan,
      PlanOfText(std::string("fabric star hosts=9\nsm start on=host7 priority=3 sweep=2000min\n"
                             "listen s on=host2 service=1\nsleep 8s\n"
                             "connect c on=host5 to=host2 service=1\n") +
                 kSabotage + "sleep 1s\n"));
  const std::string cause = CauseOf(Replay(plan).failure);
  ASSERT_THAT(cause, testing::HasSubstr("invariant broken"));
  const Plan shrunk = Shrink(plan, [&](const Plan& smaller) {
    // A sweep every microsecond would take minutes, and nothing limits these runs.
    return absl::StrContains(smaller.text, "=2000min") && CauseOf(Replay(smaller).failure) == cause;
  });
  EXPECT_THAT(
      shrunk.text,
      testing::MatchesRegex(
          "fabric star hosts=1\nsm start on=host0 sweep=2000min\nsleep 1ms\nsend [^\n]*\n"));
}

TEST(Explorer, GivesTheSameHoweverTheSeedsAreSplit) {
  ASSERT_OK_AND_ASSIGN(
      const Plan plan,
      PlanOfText("fabric star hosts=3\nsm start on=host0 sweep=2000min\nsleep 1s\n" +
                 std::string(kSabotage)));
  ASSERT_OK_AND_ASSIGN(const Plan workload, AsWorkload(plan));
  const Rehearsal rehearsal = Rehearse(workload);
  const Explorer::Scenarios scenario_of = [&](uint64_t seed) {
    return WithRandomFaults(workload, rehearsal, seed);
  };
  Exploration whole;
  Exploration low;
  Exploration high;
  ASSERT_OK(Explorer({.jobs = 1}, whole).TrySeeds(58, 70, scenario_of));
  ASSERT_OK(Explorer({.jobs = 3}, low).TrySeeds(58, 61, scenario_of));
  ASSERT_OK(Explorer({.jobs = 2}, high).TrySeeds(62, 70, scenario_of));
  high.Merge(low);
  ASSERT_FALSE(whole.findings.empty());
  const auto summary = [](const Exploration& e) {
    std::vector<std::tuple<std::string, uint64_t, uint64_t, std::string>> findings;
    findings.reserve(e.findings.size());
    for (const auto& [cause, f] : e.findings)
      findings.emplace_back(cause, f.seed, f.runs, f.scenario);
    return std::tuple(e.runs, e.failures, e.mads, e.simulated.count(), e.coverage, e.rules,
                      findings);
  };
  EXPECT_EQ(summary(high), summary(whole));
  EXPECT_EQ(whole.runs, 13U);
}

TEST(Explorer, TriesEveryDeviationOfAHandshake) {
  ASSERT_OK_AND_ASSIGN(const Plan workload, AsWorkload(*PlanOfText(kHandshake)));
  const std::vector<std::string> deviations = Try(workload, {.list_deviations = true}).deviations;
  EXPECT_THAT(deviations, testing::IsSupersetOf({"drop RTU from=host0", "duplicate REP from=host1",
                                                 "delay REQ from=host0 by=7s", "swap tie=1"}));
  Exploration result;
  ASSERT_OK(Explorer({.jobs = 2}, result).TryAllSchedules(workload, 1));
  EXPECT_EQ(result.runs, 1 + deviations.size());
  EXPECT_EQ(result.failures, 0U);
  EXPECT_TRUE(result.coverage.contains("cm ESTABLISHED REP"));
}

// A trial that is repeated records every sending, and the others skip the idle ones.
TEST(Trial, SkippingIdleSendingsChangesNoVerdict) {
  for (uint64_t seed = 1; seed <= 30; ++seed) {
    ASSERT_OK_AND_ASSIGN(const Plan plan, GenerateScenario(seed, nullptr));
    const Verdict quick = Try(plan, {});
    const Verdict full = Try(plan, {.repeat = true});
    EXPECT_EQ(std::tie(quick.failure, quick.mads, quick.simulated, quick.coverage),
              std::tie(full.failure, full.mads, full.simulated, full.coverage));
  }
}

TEST(Trial, StillSeesTheReadsThatALineIsAbout) {
  ASSERT_OK_AND_ASSIGN(const Plan plan,
                       PlanOfText("fabric pair\ndrop SubnGet.NodeInfo to=host1\nsm start on=host0\n"
                                  "expect mad SubnGet.PortInfo to=host1"));
  EXPECT_EQ(Try(plan, {}).failure, "");
}

TEST(Generator, TakesAFabricHoweverItsWordsAreParted) {
  for (const char* fabric : {"star:hosts=3", "star,hosts=3", "star hosts=3"}) {
    ASSERT_OK_AND_ASSIGN(const Plan plan, Plan::OfFabric(fabric));
    EXPECT_EQ(plan.text, "fabric star hosts=3\n");
  }
}

TEST(Workload, FindsItsFilesFromAnyFolder) {
  const test::TempDir dir;
  dir.Write("lab/p.conf", "Default=0x7fff: ALL=full;\n");
  ASSERT_OK_AND_ASSIGN(
      const Plan plan,
      Plan::Load(dir.Write("lab/s.weft", "fabric pair\nsm start on=host0 partitions=p.conf")));
  ASSERT_OK_AND_ASSIGN(const Plan workload, AsWorkload(plan));
  EXPECT_THAT(workload.text, testing::HasSubstr(dir.Path("lab/p.conf")));
}

TEST(Workload, MayAwaitWorkThatWasNeverPosted) {
  ASSERT_OK_AND_ASSIGN(const Plan plan,
                       PlanOfText("fabric pair\nlisten s on=host1 service=1\nconnect c on=host0 "
                                  "to=host1 service=1 optional=1\n"
                                  "post s.0 bytes=64 as=w optional=1\nexpect completion w"));
  EXPECT_EQ(Replay(plan).failed_line, 5U);
}

TEST(Explorer, TriesEachSetOfDeviationsOnce) {
  // Two MADs that nothing answers: 1 + 2 x 3 + 3 x 3 schedules.
  ASSERT_OK_AND_ASSIGN(
      const Plan workload,
      AsWorkload(
          *PlanOfText("fabric pair\nsend RTU from=host0 to=host1\nsend RTU from=host1 to=host0")));
  Exploration result;
  ASSERT_OK(Explorer({}, result).TryAllSchedules(workload, 3));
  EXPECT_EQ(result.runs, 16U);
}

TEST(Explorer, KnowsItsTotalAndMissesNoScheduleAcrossBatches) {
  // Five MADs give 90 schedules with two deviations, which is more than one batch of parents.
  std::string text = "fabric pair\n";
  for (int i = 0; i < 5; ++i) text += "send RTU from=host0 to=host1\nsleep 10s\n";
  ASSERT_OK_AND_ASSIGN(const Plan workload, AsWorkload(*PlanOfText(text)));
  Exploration result;
  Explorer explorer({.jobs = 2}, result);
  ASSERT_OK(explorer.TryAllSchedules(workload, 3));
  EXPECT_EQ(result.runs, 1U + 5 * 3 + 10 * 9 + 10 * 27);
  ASSERT_TRUE(explorer.total().has_value());
  EXPECT_EQ(explorer.total().value_or(Explorer::Total()).runs, result.runs);
}

}  // namespace
}  // namespace weft::scenarios
