// What an SM does to a subnet that another has configured, and what new options do to a running
// one.
#include <string>
#include <vector>

#include "sm/config/partitions_conf.h"
#include "sm/subnet.h"
#include "tests/sm/testbed.h"
#include "tests/support/status.h"

namespace weft::sm {
namespace {

using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""s;
using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr PKey kTenantKey(0x8010);

Options WithTenant(Options options = {}) {
  std::vector<std::string> warnings;
  options.partitions =
      ParsePartitionsConf(*TextFile::FromMemory("p", "A=0x10 : ALL=full;"), warnings).value();
  options.partitions_are_given = true;
  return options;
}

std::vector<std::vector<PortNumber>> TablesOfAllNodes(Testbed& bed) {
  std::vector<std::vector<PortNumber>> tables;
  tables.reserve(bed.fabric().topology().nodes().size());
  for (uint32_t node = 0; node < bed.fabric().topology().nodes().size(); ++node) {
    tables.push_back(bed.fabric().forwarding_tables()[NodeId(node)]);
  }
  return tables;
}

TEST(TakeoverStatesTest, AHandoverRewritesNoEntryEvenOfTablesThatWereRepaired) {
  for (const auto* shape : {"fattree:radix=4", "torus:dims=3x3", "ring:switches=5"}) {
    for (const bool has_lost_a_host : {false, true}) {
      SCOPED_TRACE(testing::Message() << shape << " " << has_lost_a_host);
      Testbed bed(shape);
      bed.Start("host0");
      bed.Run(1s);
      if (has_lost_a_host) bed.fabric().PowerOff(bed.Id("host2"));
      bed.Run(1s);
      const auto before = TablesOfAllNodes(bed);
      bed.Start("host4", {.priority = 9});
      bed.Run(25s);
      ASSERT_TRUE(bed.IsUp("host4"));
      EXPECT_EQ(TablesOfAllNodes(bed), before);
    }
  }
}

TEST(TakeoverStatesTest, AnSmThatObjectsSendsNoSetBesideTheMasterOrAfterIt) {
  Testbed bed("star:hosts=3");
  const SubnetManager& master = bed.Start("host0", WithTenant());
  bed.Run(1s);
  bed.ClearHistory();
  SubnetManager& sm = bed.Start("host1", {.priority = 15, .reconfigure = false});
  bed.Run(100s);
  EXPECT_EQ(master.state(), State::kMaster);
  EXPECT_EQ(sm.state(), State::kNotActive);
  EXPECT_TRUE(sm.summary().holds_back && sm.summary().settled && !sm.summary().subnet_up);
  EXPECT_THAT(sm.summary().master, HasSubstr("host0"));
  EXPECT_EQ(bed.CountSent("SubnTrap.Notice", "producer_type", 4), 0);
  for (const mad::SmState active : {mad::SmState::kDiscovering, mad::SmState::kStandby}) {
    EXPECT_EQ(bed.CountSent("SubnGetResp.SMInfo", "sm_state", static_cast<uint64_t>(active)), 0);
  }

  bed.Kill("host0");
  bed.Run(100s);
  EXPECT_EQ(bed.CountSent("SubnSet.*"), 0);
  EXPECT_THAT(bed.log(), HasSubstr("partition 0x0010"));
  EXPECT_EQ(bed.log().find("partition 0x0010"), bed.log().rfind("partition 0x0010"));

  ASSERT_OK(sm.Reload(WithTenant({.reconfigure = false})));
  bed.Run(1s);
  EXPECT_TRUE(bed.IsUp("host1"));
  EXPECT_THAT(bed.PortOf("host2").p_keys(), Contains(kTenantKey));
}

TEST(TakeoverStatesTest, AStandbyChecksAgainBeforeItTakesOver) {
  for (const bool is_handed_over : {false, true}) {
    SCOPED_TRACE(is_handed_over);
    Testbed bed("star:hosts=3");
    SubnetManager& master = bed.Start("host0", {.priority = 5});
    bed.Run(1s);
    const SubnetManager& sm = bed.Start("host1", {.priority = 3, .reconfigure = false});
    bed.Run(1s);
    ASSERT_EQ(sm.state(), State::kStandby);
    ASSERT_OK(master.Reload(WithTenant({.priority = 5})));
    bed.Run(1s);
    bed.ClearHistory();
    if (is_handed_over) {
      ASSERT_OK(master.Reload(WithTenant({.priority = 1})));
    } else {
      bed.Kill("host0");
    }
    bed.Run(100s);
    EXPECT_EQ(sm.state(), State::kNotActive);
    EXPECT_THAT(bed.PortOf("host2").p_keys(), Contains(kTenantKey));
    EXPECT_EQ(bed.CountSent("SubnSet.P_KeyTable"), 0);
    EXPECT_TRUE(bed.IsUp("host0"));
  }
}

TEST(TakeoverStatesTest, AnSmThatStartsApartChecksTheSubnetThatItIsJoinedTo) {
  for (const auto* cut : {"host1", "switch1"}) {
    SCOPED_TRACE(cut);
    Testbed bed("ring:switches=2");
    const NodeId node = bed.Id(cut);
    std::vector<fabric::PortRef> cables;
    for (PortNumber port = 1; port <= bed.fabric().topology().node(node).port_count(); ++port) {
      const auto peer = bed.fabric().port({node, port}).peer;
      if (peer && peer->node != bed.Id("host1")) cables.push_back({node, port});
    }
    for (const fabric::PortRef cable : cables) bed.fabric().LinkDown(cable);
    bed.Start("host0", WithTenant());
    const SubnetManager& sm = bed.Start("host1", {.priority = 15, .reconfigure = false});
    bed.Run(5s);
    bed.Kill("host0");
    for (const fabric::PortRef cable : cables) bed.fabric().LinkUp(cable);
    bed.Run(60s);
    EXPECT_EQ(sm.state(), State::kNotActive);
    EXPECT_THAT(bed.PortOf("host0").p_keys(), Contains(kTenantKey));
  }
}

TEST(TakeoverStatesTest, CarefulSmsThatStartTogetherAgreeOnAMaster) {
  Testbed bed("ring:switches=3");
  const SubnetManager& worse = bed.Start("host0", WithTenant({.reconfigure = false}));
  bed.Start("host1", WithTenant({.priority = 1, .reconfigure = false}));
  bed.Run(15s);
  EXPECT_EQ(worse.state(), State::kStandby);
  EXPECT_TRUE(bed.IsUp("host1"));
}

TEST(TakeoverStatesTest, NeverFightsAMasterWithAnotherSmKey) {
  Testbed bed("star:hosts=3");
  bed.Start("host0", {.sm_key = 7});
  bed.Run(1s);
  bed.ClearHistory();
  const SubnetManager& sm = bed.Start("host1", {.priority = 15});
  bed.Run(100s);
  EXPECT_EQ(sm.state(), State::kStandby);
  EXPECT_EQ(bed.CountSent("SubnSet.*"), 0);
  EXPECT_THAT(bed.log(), HasSubstr("which has another SM_Key"));
}

TEST(TakeoverStatesTest, ReloadingTheSameOptionsOrBadOnesSendsNoSet) {
  Testbed bed("ring:switches=3");
  SubnetManager& sm = bed.Start("host0", WithTenant());
  bed.Run(1s);
  bed.ClearHistory();
  constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;
  EXPECT_EQ(sm.Reload({.priority = 16}).code(), kInvalid);
  EXPECT_EQ(sm.Reload({.routing = "no-such-engine"}).code(), kInvalid);
  EXPECT_EQ(sm.Reload({.dry_run = true}).code(), kInvalid);
  sm.SweepNow();
  bed.Run(1s);
  ASSERT_OK(sm.Reload(WithTenant()));
  bed.Run(1s);
  EXPECT_EQ(bed.CountSent("SubnGet.NodeDescription"), 2 * 6);
  EXPECT_EQ(bed.CountSent("SubnSet.*"), 0);
}

TEST(TakeoverStatesTest, NewOptionsTakeEffectWhateverStepTheyComeAt) {
  const Options after{.window = 1, .lmc = 1, .m_key = MKey(9), .m_key_protect_bits = 2};
  for (int steps = 0, was_up = false; !was_up; steps += 3) {
    SCOPED_TRACE(steps);
    Testbed bed("ring:switches=2");
    SubnetManager& sm = bed.Start("host0", WithTenant({.m_key = MKey(5), .m_key_protect_bits = 2}));
    for (int step = 0; step < steps; ++step) bed.queue().RunNext();
    was_up = sm.summary().subnet_up;
    ASSERT_OK(sm.Reload(after));
    bed.Run(100ms);
    ASSERT_TRUE(bed.IsUp("host0"));
    const fabric::Port& port = bed.PortOf("host1");
    ASSERT_EQ(port.info.Get(mad::kPortInfo.m_key), MKey(9));
    ASSERT_EQ(port.info.Get(mad::kPortInfo.lmc), 1);
    ASSERT_THAT(port.p_keys(), Not(Contains(kTenantKey)));
  }
}

}  // namespace
}  // namespace weft::sm
