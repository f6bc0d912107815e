// What the SM writes to ports whose capabilities differ.
#include "absl/strings/str_split.h"
#include "sm/write/p_key_history.h"
#include "tests/sm/testbed.h"

namespace weft::sm {
namespace {

using std::chrono_literals::operator""s;
using mad::kPortInfo;
using mad::kSmSupportsExtendedSpeeds;

// In the star, hostN hangs on port N + 1 of switch0.
class PortSettingsTest : public testing::Test {
 protected:
  const fabric::Port& SwitchPort(PortNumber number) { return fabric_.port({hub_, number}); }
  size_t SetsWithModifier(uint32_t modifier) const {
    return bed_.CountSent("SubnSet.PortInfo", "mad.attribute_modifier", modifier);
  }
  // Runs an SM on host0 for a second, in place of the last one.
  void Manage(const Options& options = {}) {
    bed_.Kill("host0");
    bed_.ClearHistory();
    const SubnetManager& sm = bed_.Start("host0", options);
    bed_.Run(1s);
    ASSERT_TRUE(sm.summary().subnet_up) << bed_.log();
    ASSERT_TRUE(bed_.IsUp("host0"));
  }
  static Options WithVls(int code) {
    Options options;
    options.max_operational_vls = code;
    return options;
  }

  Testbed bed_{"star:hosts=3"};
  fabric::Fabric& fabric_ = bed_.fabric();
  const NodeId hub_ = bed_.Id("switch0");
};

TEST_F(PortSettingsTest, BothEndsGetWhatTheWeakerCanDo) {
  fabric_.SetCapabilities({bed_.Id("host1"), 1}, {.mtu_cap = 3, .vl_cap = 5});
  fabric_.SetCapabilities({hub_, 2}, {.mtu_cap = 4, .vl_cap = 2});
  Manage();
  for (const fabric::Port* end : {&bed_.PortOf("host1"), &SwitchPort(2)}) {
    EXPECT_EQ(end->info.Get(kPortInfo.neighbor_mtu), 3);
    EXPECT_EQ(end->info.Get(kPortInfo.operational_vls), 2);
  }
  EXPECT_EQ(bed_.CountSent("SubnSet.PortInfo", "port_state", 1), 0);
}

TEST_F(PortSettingsTest, OnlyNodesWithExtendedSpeedsGetBit31AndTheyAlwaysDo) {
  fabric_.SetRate({hub_, 2}, {4, mad::LinkSpeed::kNdr});
  Manage();
  EXPECT_EQ(SetsWithModifier(0) + SetsWithModifier(2) + SetsWithModifier(3), 0);
  EXPECT_EQ(SetsWithModifier(kSmSupportsExtendedSpeeds | 3), 2) << "the switch's slow port too";
  EXPECT_EQ(SetsWithModifier(kSmSupportsExtendedSpeeds | 1), 4) << "the switch's, and host1's";
  EXPECT_EQ(SetsWithModifier(1), 4) << "host0's and host2's";
}

TEST_F(PortSettingsTest, AnActiveAdapterGoesDownOnceToChangeItsVls) {
  fabric_.SetCapabilities({bed_.Id("host2"), 1}, {.vl_cap = 2});
  Manage();
  for (const int code : {2, 3}) {
    Manage(WithVls(code));
    EXPECT_EQ(bed_.CountSent("SubnSet.PortInfo", "port_state", 1), 2) << "host2 needs no change";
    // The switch cannot say that only those links fell, so one more sweep makes sure.
    const std::vector<std::string> parts = absl::StrSplit(bed_.log(), "subnet incomplete");
    ASSERT_EQ(parts.size(), 2) << bed_.log();
    EXPECT_THAT(parts[1], testing::ContainsRegex("changed during the sweep\n[0-9.]+s subnet up"));
    EXPECT_EQ(bed_.PortOf("host1").info.Get(kPortInfo.operational_vls), code);
    EXPECT_EQ(SwitchPort(2).info.Get(kPortInfo.operational_vls), code);
    EXPECT_EQ(SwitchPort(2).counters.Get(fabric::Counter::kLinkDowned), code - 1);
  }
  EXPECT_EQ(SwitchPort(3).counters.Get(fabric::Counter::kLinkDowned), 0);
}

TEST_F(PortSettingsTest, ALinkResetOutlivesTheLossOfItsAnswer) {
  Manage();
  fabric::Fault loss = Testbed::FaultOn("SubnGetResp.PortInfo");
  loss.match.fields.push_back(Testbed::Lie("SubnGetResp.PortInfo", "port_state", 2).rewrites.at(0));
  const fabric::FaultId id = fabric_.AddFault(loss);
  Manage(WithVls(2));
  EXPECT_EQ(fabric_.times_fired(id), 1);
  EXPECT_EQ(bed_.PortOf("host0").info.Get(kPortInfo.operational_vls), 2);
}

TEST_F(PortSettingsTest, VlsThatWorkStayIfNoOptionAsksForOthers) {
  Manage(WithVls(2));
  Manage();
  EXPECT_EQ(SwitchPort(2).info.Get(kPortInfo.operational_vls), 2);
  EXPECT_EQ(SwitchPort(2).counters.Get(fabric::Counter::kLinkDowned), 0);
}

TEST_F(PortSettingsTest, ActiveSwitchPortsGetNewLifetimesAndThresholdsInPlace) {
  Manage();
  Options options;
  options.head_of_queue_life_at_host = 12;
  options.vl_stall_count_at_host = 3;
  options.overrun_errors_threshold = 5;
  Manage(options);
  EXPECT_EQ(SwitchPort(2).info.Get(kPortInfo.hoq_life), 12);
  EXPECT_EQ(SwitchPort(2).info.Get(kPortInfo.vl_stall_count), 3);
  EXPECT_EQ(SwitchPort(2).info.Get(kPortInfo.overrun_errors), 5);
  EXPECT_EQ(SwitchPort(2).counters.Get(fabric::Counter::kLinkDowned), 0);
}

TEST_F(PortSettingsTest, ForcedSpeedsAreCutToWhatAPortSupports) {
  fabric_.SetRate({hub_, 2}, {1, mad::LinkSpeed::kSdr});
  Options options;
  options.links = {.speeds = 3, .widths = 2};
  Manage(options);
  EXPECT_EQ(SwitchPort(1).info.Get(kPortInfo.link_speed_enabled), 3);
  EXPECT_EQ(SwitchPort(1).info.Get(kPortInfo.link_width_enabled), 2);
  EXPECT_EQ(SwitchPort(2).info.Get(kPortInfo.link_speed_enabled), 1);
  EXPECT_EQ(SwitchPort(2).info.Get(kPortInfo.link_width_enabled), 1);
  Manage();
  EXPECT_EQ(SwitchPort(1).info.Get(kPortInfo.link_speed_enabled), 7);
}

TEST_F(PortSettingsTest, AnEnhancedPort0GetsItsMtuAndBecomesActive) {
  fabric_.SetCapabilities(hub_, {.enhanced_port0 = true});
  fabric_.SetCapabilities({hub_, 0}, {.mtu_cap = 4});
  Manage();
  EXPECT_EQ(SwitchPort(0).state(), mad::PortState::kActive);
  EXPECT_EQ(SwitchPort(0).info.Get(kPortInfo.neighbor_mtu), 4);
}

TEST_F(PortSettingsTest, OptimizedSlToVlNeedsBothTheOptionAndTheSwitch) {
  for (const auto& [asked, supported] : {std::pair(false, true), {true, false}, {true, true}}) {
    fabric_.SetCapabilities(hub_, {.optimized_sl_to_vl = supported});
    Options options;
    options.qos.enabled = true;
    options.qos.all.sl_to_vl = {3, static_cast<uint8_t>(asked + 2 * supported)};
    options.qos.use_optimized_sl_to_vl = asked;
    Manage(options);
    EXPECT_EQ(
        bed_.CountSent("SubnSet.SLtoVLMappingTable", "mad.attribute_modifier", 1U << 17 | 2) > 0,
        asked && supported);
    EXPECT_EQ(SwitchPort(2).SlToVl(3).bytes[0], 0x30 | options.qos.all.sl_to_vl[1]);
  }
}

// Takes one port through a series of configurations.
class PKeyHistoryTest : public testing::Test {
 protected:
  std::vector<int> Want(const std::vector<int>& keys, size_t capacity = 8) {
    held_ = history_.LayOut(Guid(1), held_, std::vector<PKey>(keys.begin(), keys.end()), capacity);
    std::vector<int> table;
    table.reserve(held_.size());
    for (const PKey key : held_) table.push_back(key.value());
    return table;
  }

  PKeyHistory history_;
  std::vector<PKey> held_;
};

using ::testing::ElementsAre;

TEST_F(PKeyHistoryTest, TheIndexOfARemovedKeyWaitsForThatKey) {
  Want({0xffff, 0x8010, 0x8020});
  EXPECT_THAT(Want({0xffff, 0x8020, 0x8030}), ElementsAre(0xffff, 0, 0x8020, 0x8030));
  EXPECT_THAT(Want({0xffff}), ElementsAre(0xffff));
  EXPECT_THAT(Want({0xffff, 0x8040}), ElementsAre(0xffff, 0, 0, 0, 0x8040));
  EXPECT_THAT(Want({0xffff, 0x20, 0x8010}), ElementsAre(0xffff, 0x8010, 0x20));
  history_.Forget(Guid(1));
  EXPECT_THAT(Want({0xffff, 0x20, 0x8010, 0x8050}), ElementsAre(0xffff, 0x8010, 0x20, 0x8050));
}

TEST_F(PKeyHistoryTest, AFullTableKeepsTheKeysInUseAndThenReusesIndexes) {
  Want({0xffff, 0x8010, 0x8020}, 3);
  EXPECT_THAT(Want({0xffff, 0x8005, 0x8010, 0x8020}, 3), ElementsAre(0xffff, 0x8010, 0x8020));
  EXPECT_THAT(Want({0xffff, 0x8005, 0x8020}, 3), ElementsAre(0xffff, 0x8005, 0x8020));
}

}  // namespace
}  // namespace weft::sm
