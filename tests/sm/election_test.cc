#include "tests/sm/testbed.h"

namespace weft::sm {
namespace {

using std::chrono_literals::operator""s;
using std::chrono_literals::operator""us;

TEST(ElectionTest, TheBestSmEndsAsMasterWheneverItStarts) {
  for (Duration lead = 0us; lead < 2000us; lead += 37us) {
    for (const int priority : {0, 9}) {
      SCOPED_TRACE(testing::Message() << FormatDuration(lead) << " priority=" << priority);
      Testbed bed("ring:switches=3");
      const SubnetManager& early = bed.Start("host1", {.priority = 5});
      bed.Run(lead);
      const SubnetManager& late = bed.Start("host2", {.priority = priority});
      bed.Run(15s);
      ASSERT_EQ(early.state(), priority == 0 ? State::kMaster : State::kStandby) << bed.log();
      ASSERT_EQ(late.state(), priority == 0 ? State::kStandby : State::kMaster) << bed.log();
      ASSERT_TRUE(bed.IsUp(priority == 0 ? "host1" : "host2"));
    }
  }
}

TEST(ElectionTest, TheLowerGuidBreaksATieAndAStandbyWritesNothing) {
  Testbed bed("star:hosts=3");
  ASSERT_LT(bed.PortOf("host0").guid, bed.PortOf("host1").guid);
  bed.Start("host0");
  bed.Run(1s);
  bed.ClearHistory();
  const SubnetManager& second = bed.Start("host1");
  bed.Run(100s);
  EXPECT_EQ(second.state(), State::kStandby);
  EXPECT_EQ(bed.CountSent("SubnSet.*"), 0);
}

TEST(ElectionTest, TheBestStandbyTakesOverKeepsLidsAndHasClientsRegisterAgain) {
  Testbed bed("star:hosts=4");
  bed.Start("host0", {.priority = 3});
  const SubnetManager& worst = bed.Start("host1", {.priority = 1});
  const SubnetManager& next = bed.Start("host2", {.priority = 2});
  bed.Run(5s);
  const Lid lid = bed.PortOf("host3").lid();
  bed.Kill("host0");
  bed.ClearHistory();
  bed.Run(30s);
  EXPECT_EQ(next.state(), State::kStandby);
  bed.Run(15s);
  EXPECT_EQ(next.state(), State::kMaster);
  EXPECT_EQ(worst.state(), State::kStandby);
  EXPECT_TRUE(bed.IsUp("host2"));
  EXPECT_EQ(bed.PortOf("host3").lid(), lid);
  EXPECT_GE(bed.CountSent("SubnSet.PortInfo", "client_reregister", 1), 4);
}

TEST(ElectionTest, AHungMasterIsReplacedAndReturns) {
  Testbed bed("star:hosts=3");
  const SubnetManager& best = bed.Start("host0", {.priority = 2});
  const SubnetManager& other = bed.Start("host1", {.priority = 1});
  bed.Run(1s);
  bed.HostOf("host0").Pause();
  bed.Run(60s);
  EXPECT_TRUE(bed.IsUp("host1"));
  bed.HostOf("host0").Resume();
  bed.Run(15s);
  EXPECT_EQ(best.state(), State::kMaster);
  EXPECT_EQ(other.state(), State::kStandby);
  EXPECT_TRUE(bed.IsUp("host0"));
}

TEST(ElectionTest, TwoMastersMergeWithNoTrapAndAHandoverLost) {
  for (const int priority : {0, 9}) {
    Testbed bed("ring:switches=2");
    const NodeId near = bed.Id("switch0");
    std::vector<fabric::PortRef> trunks;
    for (PortNumber port = 1; port <= bed.fabric().topology().node(near).port_count(); ++port) {
      const auto peer = bed.fabric().port({near, port}).peer;
      if (peer && peer->node == bed.Id("switch1")) trunks.push_back({near, port});
    }
    for (const fabric::PortRef trunk : trunks) bed.fabric().LinkDown(trunk);
    const SubnetManager& first = bed.Start("host0", {.priority = 5});
    bed.Run(3s);
    const SubnetManager& second = bed.Start("host1", {.priority = priority});
    bed.Run(3s);
    ASSERT_TRUE(first.state() == State::kMaster && second.state() == State::kMaster);

    fabric::Fault traps = Testbed::FaultOn("SubnTrap.Notice");
    traps.count.reset();
    bed.fabric().AddFault(traps);
    fabric::Fault handover = Testbed::FaultOn("SubnSet.SMInfo");
    handover.count = 4;
    bed.fabric().AddFault(handover);
    for (const fabric::PortRef trunk : trunks) bed.fabric().LinkUp(trunk);
    bed.Run(30s);
    EXPECT_EQ((priority == 0 ? second : first).state(), State::kStandby) << bed.log();
    EXPECT_TRUE(bed.IsUp(priority == 0 ? "host0" : "host1"));
  }
}

Options WithKey(uint64_t sm_key, int priority) {
  Options options;
  options.sm_key = sm_key;
  options.priority = priority;
  return options;
}

TEST(ElectionTest, AMasterWithAnotherKeyIsLeftAloneUntilItDies) {
  Testbed bed("star:hosts=3");
  const SubnetManager& first = bed.Start("host0", WithKey(7, 0));
  bed.Run(1s);
  bed.ClearHistory();
  const SubnetManager& better = bed.Start("host1", WithKey(8, 9));
  bed.Run(100s);
  EXPECT_EQ(first.state(), State::kMaster);
  EXPECT_EQ(better.state(), State::kStandby);
  EXPECT_EQ(bed.CountSent("SubnSet.*"), 0);
  EXPECT_EQ(bed.CountSent("SubnTrap.Notice", "producer_type", 4), 0);
  bed.Kill("host0");
  bed.Run(45s);
  EXPECT_TRUE(bed.IsUp("host1"));
}

TEST(ElectionTest, SmsWithDifferentKeysEndWithOneMasterWheneverTheyStart) {
  for (Duration lead = 0us; lead < 1000us; lead += 53us) {
    SCOPED_TRACE(FormatDuration(lead));
    Testbed bed("ring:switches=3");
    const SubnetManager& early = bed.Start("host1", WithKey(7, 5));
    bed.Run(lead);
    const SubnetManager& late = bed.Start("host2", WithKey(8, 9));
    bed.Run(60s);
    bed.ClearHistory();
    bed.Run(60s);
    ASSERT_NE(early.state() == State::kMaster, late.state() == State::kMaster);
    ASSERT_TRUE(bed.IsUp(early.state() == State::kMaster ? "host1" : "host2"));
    ASSERT_EQ(bed.CountSent("SubnSet.PortInfo"), 0);
  }
}

TEST(ElectionTest, TwoMastersWithDifferentKeysThatMeetLeaveOne) {
  Testbed bed("ring:switches=2");
  for (const PortNumber port : {2, 3}) bed.fabric().LinkDown({bed.Id("switch0"), port});
  const SubnetManager& first = bed.Start("host0", WithKey(7, 5));
  const SubnetManager& second = bed.Start("host1", WithKey(8, 9));
  bed.Run(3s);
  for (const PortNumber port : {2, 3}) bed.fabric().LinkUp({bed.Id("switch0"), port});
  bed.Run(30s);
  ASSERT_NE(first.state() == State::kMaster, second.state() == State::kMaster) << bed.log();
  EXPECT_TRUE(bed.IsUp(first.state() == State::kMaster ? "host0" : "host1"));
  EXPECT_EQ(bed.CountSent("SubnSet.SMInfo"), 0);
}

TEST(ElectionTest, AStandbySaysWhenItWillTakeOverAndThenDoes) {
  Testbed bed("star:hosts=3");
  bed.Start("host0", WithKey(1, 1));
  bed.Run(1s);
  const SubnetManager& standby = bed.Start("host1");
  bed.Run(1s);
  bed.Kill("host0");
  bed.Run(10s);
  EXPECT_THAT(bed.log(), testing::ContainsRegex("missed 1 of 4 polls: .*takes over in 30s"));
  bed.Run(28s);
  EXPECT_EQ(standby.state(), State::kStandby);
  bed.Run(2s);
  EXPECT_EQ(standby.state(), State::kMaster);
}

TEST(ElectionTest, ABetterStandbyRepeatsItsTrapUntilTheHandover) {
  Testbed bed("star:hosts=3");
  bed.Start("host0");
  bed.Run(1s);
  fabric::Fault traps = Testbed::FaultOn("SubnTrap.Notice");
  traps.count.reset();
  bed.fabric().AddFault(traps);
  const SubnetManager& better = bed.Start("host1", {.priority = 1});
  bed.Run(25s);
  EXPECT_EQ(better.state(), State::kStandby);
  EXPECT_EQ(bed.CountSent("SubnTrap.Notice", "producer_type", 4), 3);
  bed.fabric().Heal();
  bed.fabric().QuietTraps();  // Leaves only the SM's own.
  bed.Run(10s);
  EXPECT_TRUE(bed.IsUp("host1"));
}

}  // namespace
}  // namespace weft::sm
