// `restore`, and the faults that the search places before it.
#include <gmock/gmock.h>

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "scenarios/explore/explorer.h"
#include "scenarios/explore/variations.h"
#include "tests/scenarios/replay_text.h"
#include "tests/support/files.h"
#include "tests/support/status.h"

namespace weft::scenarios {
namespace {

// Returns the scenarios of seeds 1 to `last`.
std::vector<Plan> VariationsOf(const std::string& text, uint64_t last) {
  const Plan workload = AsWorkload(PlanOfText(text).value()).value();
  const Rehearsal rehearsal = Rehearse(workload);
  std::vector<Plan> plans;
  for (uint64_t seed = 1; seed <= last; ++seed) {
    plans.push_back(WithRandomFaults(workload, rehearsal, seed).value());
  }
  return plans;
}

TEST(Restore, UndoesEachKindOfFault) {
  const std::string proof =
      "\nexpect subnet up within=1min\nlisten s on=host1 service=1\n"
      "connect c on=host2 to=host1 service=1\nexpect event s.0 ESTABLISHED\n"
      "expect lft switch0 lid=$host1.lid port=2\n";
  for (const char* fault :
       {"drop REQ count=all optional=1", "mute host1\nreboot switch0", "pause host1",
        "link down host1:1", "poweroff host1", "poweroff switch0", "remove device on=host1",
        "sm stop on=host0", "sm kill on=host0", "reboot host0", "poweroff host0",
        "recable switch0:1 switch0:2\nlink down switch0:1\nrecable switch0:2 switch0:3"}) {
    const std::string broken = absl::StrCat(kStarIsUp, fault, "\nsleep 15s\n");
    EXPECT_NE(FailureOfText(broken + proof), "") << fault;
    EXPECT_EQ(FailureOfText(absl::StrCat(broken, "restore", proof)), "") << fault;
  }
}

TEST(Restore, LeavesWhatIsSoundAlone) {
  EXPECT_EQ(
      FailureOfText(absl::StrCat(kStarIsUp, "listen s on=host1 service=1\npause s\n",
                                 "connect c on=host2 to=host1 service=1\nsleep 1ms\nrestore\n",
                                 "expect no mad SubnSet.* for=1s\nexpect state s.0 ESTABLISHED\n")),
      "");
}

TEST(Restore, AnSmComesBackWithItsLastOptions) {
  const std::string stopped =
      "fabric star hosts=2\nsm start on=host0\nexpect subnet up\n"
      "sm sweep on=host0 partition_rules=\"Default=0x7fff: ALL=full; t=0x10: ALL=full;\"\n"
      "sleep 1s\nsm restart on=host0 fails=ALREADY_EXISTS\n"
      "sm restart on=host1 fails=FAILED_PRECONDITION\nsm kill on=host0\nreboot host1\n";
  for (const char* again : {"restore", "sm restart on=host0"}) {
    EXPECT_EQ(FailureOfText(absl::StrCat(
                  stopped, again, "\nexpect subnet up\nexpect p_keys host1 is=0xffff,0x8010\n")),
              "");
  }
}

TEST(Restore, PartitionsAreRightAfterAnyFaults) {
  const std::string text =
      absl::StrCat("fabric ring switches=3 hosts=2\nsm start on=host0 partitions=\"",
                   test::SourcePath("scenarios/library/sm/tenants.conf"),
                   "\"\nsleep 15s\nrestore\nsleep 4min\nexpect p_keys host3 is=0x7fff,0x20\n");
  for (const Plan& plan : VariationsOf(text, 40)) EXPECT_EQ(Replay(plan).failure, "") << plan.text;
}

TEST(Restore, NoFaultFollowsItAndNoLineAfterItIsLost) {
  const std::string end = "restore\nexpect state c ESTABLISHED\ndisconnect c\n";
  for (const Plan& plan :
       VariationsOf(absl::StrCat(kStarIsUp, "listen s on=host1 service=1\n",
                                 "connect c on=host2 to=host1 service=1\n", "sleep 1s\n", end),
                    100)) {
    EXPECT_THAT(plan.text, testing::AllOf(testing::EndsWith(end), testing::HasSubstr(kAddedLine)));
  }
}

TEST(AimedFaults, ALoneFaultOnMessagesFires) {
  int tried = 0;
  for (const Plan& plan : VariationsOf(
           absl::StrCat(kStarIsUp, "listen s on=host1 service=1\n",
                        "connect c on=host2 to=host1 service=1\nexpect event c ESTABLISHED\n",
                        "post c bytes=64\nsleep 1s\ndisconnect c\nsleep 1s\n"),
           120)) {
    if (std::ranges::count(plan.text, '#') != 1 || absl::StrContains(plan.text, "chance=") ||
        !absl::StrContains(plan.text, " from=")) {
      continue;
    }
    ++tried;
    EXPECT_EQ(FailureOfText(absl::StrReplaceAll(plan.text, {{"optional=1  #", "#"}})), "")
        << plan.text;
  }
  EXPECT_GE(tried, 10);
}

TEST(AimedFaults, FindThatDelayedDataReachesAReusedQp) {
  const std::string text = absl::StrCat(
      kStarIsUp, "hca on=* qpn_reuse=immediate\nlisten s on=host1 service=1 accept=manual\n",
      "connect old on=host2 to=host1 service=1\nexpect event s CONNECT_REQUEST\n",
      "accept s.0 psn=0\nexpect event s.0 ESTABLISHED\npost old bytes=8\nsleep 1ms\n",
      "destroy old\nsleep 1ms\ndestroy s.0\nconnect new on=host2 to=host1 service=1\n",
      "expect event s CONNECT_REQUEST\naccept s.1 psn=0\nsleep 5s\n");
  EXPECT_TRUE(std::ranges::any_of(VariationsOf(text, 300), [](const Plan& plan) {
    return absl::StrContains(plan.text, "delay data") &&
           absl::StrContains(Replay(plan).failure, "qp_takes_no_late_data");
  }));
}

TEST(Explorer, PlacesDeviationsAfterAHealAndNoneAfterRestore) {
  const char* rtu = "send RTU from=host0 to=host1\n";
  ASSERT_OK_AND_ASSIGN(
      const Plan workload,
      AsWorkload(*PlanOfText(absl::StrCat("fabric pair\n", rtu, "sleep 10s\nheal\n", rtu,
                                          "sleep 10s\nrestore\n", rtu))));
  Exploration result;
  ASSERT_OK(Explorer({}, result).TryAllSchedules(workload, 2));
  EXPECT_EQ(result.runs, 16U);
  EXPECT_EQ(result.failures, 0U);
}

}  // namespace
}  // namespace weft::scenarios
