#include <gmock/gmock.h>

#include "mad/wire/common_attributes.h"
#include "sim/random.h"
#include "tests/fabric/rig.h"

namespace weft::test {
namespace {

using mad::kPortInfo;
using mad::Method;
using mad::PhysicalState;
using mad::PortState;
using std::chrono::seconds;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::SizeIs;

constexpr int kInvalid = UMAD_STATUS_INVALID_ATTR_VALUE;
constexpr int kUnsupported = UMAD_STATUS_ATTR_NOT_SUPPORTED;

class SmaTest : public ::testing::Test, public Rig {
 protected:
  // Waits, and gives the traps that reached host0 meanwhile.
  std::vector<mad::Mad> TrapsWithin(Duration time) {
    events.clear();
    Advance(time);
    std::vector<mad::Mad> traps;
    for (const mad::MadReceived& received : All<mad::MadReceived>(kHost0)) {
      traps.push_back(received.mad);
    }
    return traps;
  }

  const Path left_ = {1};
  const Path host2_ = {1, 2};
};

TEST_F(SmaTest, DescribesItsNodeAndThePortThatWasAsked) {
  const auto info = Get<mad::NodeInfo>({1, 3});
  EXPECT_EQ(info.Get(mad::kNodeInfo.node_type), mad::NodeType::kSwitch);
  EXPECT_EQ(info.Get(mad::kNodeInfo.num_ports), 4);
  EXPECT_EQ(info.Get(mad::kNodeInfo.local_port_num), 3);
  EXPECT_THAT(Get<mad::NodeDescription>(host2_).bytes,
              ::testing::ElementsAreArray(std::array<uint8_t, 64>{"node 3"}));
  EXPECT_EQ(Get<mad::PortInfo>(host2_, 0).Get(kPortInfo.lid), kHost2Lid);
  EXPECT_EQ(Get<mad::PortInfo>(host2_, 1).Get(kPortInfo.port_state), PortState::kInit);
  EXPECT_EQ(Get<mad::PortInfo>(host2_, 2).Get(kPortInfo.port_state), PortState::kDown);
  EXPECT_EQ(Get<mad::PortInfo>(left_, 0).Get(kPortInfo.lid), kLeftLid);
  EXPECT_EQ(mad::LinkRate::Of(Get<mad::PortInfo>(left_, 3), 0), mad::LinkRate());
}

TEST_F(SmaTest, RefusesWithTheRightStatus) {
  const auto top = mad::SwitchInfo().Set(mad::kSwitchInfo.linear_fdb_top, kFirstMulticastLid);
  const std::vector<std::pair<mad::Mad, int>> cases = {
      {GetSmp<mad::NodeInfo>(left_).Set(mad::kHeader.class_version, 2), UMAD_STATUS_BAD_VERSION},
      {GetSmp<mad::NodeInfo>(left_).Set(mad::kHeader.method, Method::kDelete),
       UMAD_STATUS_METHOD_NOT_SUPPORTED},
      {mad::MakeDirectedSmp(Method::kGet, 0xff90, 0, left_), kUnsupported},
      {SetSmp(left_, 0, mad::NodeInfo()), kUnsupported},
      {GetSmp<mad::SwitchInfo>(host2_), kUnsupported},
      {GetSmp<mad::LinearForwardingTable>(host2_), kUnsupported},
      {GetSmp<mad::SmInfo>(host2_), kUnsupported},
      {SetSmp(left_, 0, top), kInvalid},
      {GetSmp<mad::PortInfo>(left_, 5), kInvalid},
      {GetSmp<mad::PortInfo>(host2_, 0x101), kInvalid},
      {GetSmp<mad::PortInfo>(host2_, mad::kSmSupportsExtendedSpeeds | 1), kInvalid},
      {GetSmp<mad::LinearForwardingTable>(left_, 767), 0},
      {GetSmp<mad::LinearForwardingTable>(left_, 768), kInvalid},
      {GetSmp<mad::MulticastForwardingTable>(left_, 1U << 28), kInvalid},
      {GetSmp<mad::MulticastForwardingTable>(left_, 128), kInvalid},
      {GetSmp<mad::GuidInfo>(host2_, 1), kInvalid},
      {GetSmp<mad::PKeyTable>(host2_, 2), kInvalid},
      {GetSmp<mad::PKeyTable>(left_, 1U << 16 | 1), kInvalid},
      {GetSmp<mad::SlToVlTable>(left_, 0x0501), kInvalid},
      {GetSmp<mad::VlArbitrationTable>(left_, 2U << 16 | 1), kInvalid},
  };
  for (size_t i = 0; i < cases.size(); ++i)
    EXPECT_EQ(StatusOf(cases[i].first), cases[i].second) << i;
}

TEST_F(SmaTest, TablesKeepWhatIsWrittenAndNothingElse) {
  struct Case {
    mad::AttributeId attribute;
    uint32_t modifier;
    uint32_t other_modifier;
  };
  for (const Case& table :
       {Case{mad::LinearForwardingTable::kId, 700, 699},
        Case{mad::MulticastForwardingTable::kId, 3, 2},
        Case{mad::PKeyTable::kId, 2U << 16, 3U << 16}, Case{mad::SlToVlTable::kId, 0x0302, 0x0102},
        Case{mad::VlArbitrationTable::kId, 3U << 16 | 2, 1U << 16 | 2}}) {
    SCOPED_TRACE(table.attribute);
    const mad::SlToVlTable head{{{1, 2, 3, 4, 5, 6, 7, 8}}};
    const auto ask = [&](Method method, uint32_t modifier) {
      mad::Mad smp = mad::MakeDirectedSmp(method, table.attribute, modifier, left_);
      if (method == Method::kSet) smp.set_payload(head);
      return Ask(smp).value_or(mad::Mad()).payload<mad::SlToVlTable>();
    };
    const mad::SlToVlTable other = ask(Method::kGet, table.other_modifier);
    EXPECT_EQ(ask(Method::kSet, table.modifier), head);
    EXPECT_EQ(ask(Method::kGet, table.modifier), head);
    EXPECT_EQ(ask(Method::kGet, table.other_modifier), other);
  }
}

TEST_F(SmaTest, AliasGuidsAreWritableButNotThePortsOwn) {
  mad::GuidInfo block;
  block.bytes[15] = 7;
  EXPECT_EQ(StatusOf(SetSmp(host2_, 0, block)), 0);
  EXPECT_EQ(fabric.port({kHost2, 1}).gid(0), (Gid{kDefaultGidPrefix, Guid(0x301)}));
  EXPECT_EQ(fabric.port({kHost2, 1}).gid(1), (Gid{kDefaultGidPrefix, Guid(7)}));
}

TEST_F(SmaTest, PortStatesMoveOneStepAtATime) {
  const auto set = [&](const Path& path, PortNumber port, PortState state) {
    return SetPort(path, port, kPortInfo.port_state, state);
  };
  EXPECT_EQ(set(left_, 4, PortState::kArmed), kInvalid);
  EXPECT_EQ(set(left_, 2, PortState::kInit), kInvalid);
  EXPECT_EQ(set(left_, 2, PortState::kActive), kInvalid);
  EXPECT_EQ(set(left_, 2, PortState::kArmed), 0);
  EXPECT_EQ(set(left_, 2, PortState::kArmed), kInvalid);
  EXPECT_EQ(set(left_, 2, PortState::kActive), kInvalid) << "its peer is not yet Armed";
  EXPECT_EQ(set(host2_, 1, PortState::kArmed), 0);
  EXPECT_EQ(set(left_, 2, PortState::kActive), 0);
  EXPECT_EQ(set(left_, 2, PortState::kDown), 0);
  EXPECT_EQ(fabric.port({kLeft, 2}).state(), PortState::kInit);
  EXPECT_EQ(fabric.port({kHost2, 1}).state(), PortState::kInit);
}

TEST_F(SmaTest, DisabledPortStaysDownUntilItPolls) {
  EXPECT_EQ(SetPort(left_, 2, kPortInfo.port_physical_state, PhysicalState::kDisabled), 0);
  fabric.LinkDown({kLeft, 2});
  fabric.LinkUp({kLeft, 2});
  EXPECT_EQ(SetPort(left_, 2, kPortInfo.port_state, PortState::kDown), 0);
  EXPECT_EQ(Get<mad::PortInfo>(left_, 2).Get(kPortInfo.port_physical_state),
            PhysicalState::kDisabled);
  EXPECT_EQ(fabric.port({kHost2, 1}).state(), PortState::kDown);
  EXPECT_EQ(SetPort(left_, 2, kPortInfo.port_physical_state, PhysicalState::kPolling), 0);
  EXPECT_EQ(fabric.port({kHost2, 1}).state(), PortState::kInit);
}

TEST_F(SmaTest, RefusedPortInfoChangesNothing) {
  const mad::PortInfo before = fabric.port({kHost2, 1}).info;
  const mad::PortInfo valid =
      Unchanged(host2_, 1).Set(kPortInfo.lid, Lid(40)).Set(kPortInfo.subnet_timeout, 3);
  const std::vector<mad::FieldValue> mistakes = {
      {kPortInfo.lid, 0},
      {kPortInfo.lid, 0xc000},
      {kPortInfo.master_sm_lid, 0xffff},
      {kPortInfo.neighbor_mtu, 0},
      {kPortInfo.neighbor_mtu, 6},
      {kPortInfo.operational_vls, 5},
      {kPortInfo.link_width_enabled, 8},
      {kPortInfo.link_down_default_state, 3},
      {kPortInfo.port_physical_state, 5},
      {kPortInfo.port_state, 9},
  };
  for (const mad::FieldValue& mistake : mistakes) {
    mad::PortInfo asked = valid;
    mad::WriteBits(asked.bytes.data(), mistake.field.bit_offset, mistake.field.bit_width,
                   mistake.number);
    EXPECT_EQ(StatusOf(SetSmp(host2_, 1, asked)), kInvalid) << mistake.field.name;
    EXPECT_EQ(fabric.port({kHost2, 1}).info, before) << mistake.field.name;
  }
  EXPECT_EQ(StatusOf(SetSmp(host2_, 1, valid)), 0);
  EXPECT_EQ(fabric.port({kHost2, 1}).lid(), Lid(40));
}

TEST_F(SmaTest, CapabilitiesBoundTheSettingsAndOutlastAReboot) {
  fabric.SetCapabilities({kHost2, 1}, {.mtu_cap = 3, .vl_cap = 2, .arbitration_entries = 40});
  fabric.PowerOff(kHost2);
  fabric.PowerOn(kHost2);
  EXPECT_EQ(Get<mad::PortInfo>(host2_).Get(kPortInfo.mtu_cap), 3);
  EXPECT_EQ(SetPort(host2_, 1, kPortInfo.neighbor_mtu, 4), kInvalid);
  EXPECT_EQ(SetPort(host2_, 1, kPortInfo.operational_vls, 3), kInvalid);
  EXPECT_EQ(SetPort(host2_, 1, kPortInfo.operational_vls, 1), 0);
  EXPECT_THAT(Get<mad::SlToVlTable>(host2_).bytes, Each(0x01));

  mad::VlArbitrationTable weights;
  weights.bytes.fill(1);
  EXPECT_EQ(StatusOf(SetSmp(host2_, 4U << 16, weights)), 0);
  std::fill(weights.bytes.begin() + 16, weights.bytes.end(), 0);
  EXPECT_EQ(Get<mad::VlArbitrationTable>(host2_, 4U << 16), weights) << "entries 32 to 39";
}

TEST_F(SmaTest, SmallTablesEndWhereTheNodeSays) {
  fabric.SetCapabilities(kLeft, {.p_keys = 2,
                                 .enforced_p_keys = 0,
                                 .linear_entries = 64,
                                 .multicast_entries = 32,
                                 .optimized_sl_to_vl = false});
  EXPECT_EQ(Get<mad::NodeInfo>(left_).Get(mad::kNodeInfo.partition_cap), 2);
  mad::PKeyTable keys;
  keys.bytes.fill(0x11);
  EXPECT_EQ(StatusOf(SetSmp(left_, 0, keys)), 0);
  EXPECT_EQ(Get<mad::PKeyTable>(left_), (mad::PKeyTable{{{0x11, 0x11, 0x11, 0x11}}}));
  for (const mad::Mad& beyond :
       {GetSmp<mad::PKeyTable>(left_, 1), GetSmp<mad::PKeyTable>(left_, 1U << 16),
        GetSmp<mad::LinearForwardingTable>(left_, 1),
        GetSmp<mad::MulticastForwardingTable>(left_, 1),
        SetSmp(left_, 0, mad::SwitchInfo().Set(mad::kSwitchInfo.linear_fdb_top, Lid(64))),
        SetSmp(left_, 1U << 17 | 1, mad::SlToVlTable())}) {
    EXPECT_EQ(StatusOf(beyond), kInvalid) << beyond.attribute_id();
  }
}

TEST_F(SmaTest, EnhancedPort0HasAStateAndAnMtu) {
  fabric.SetCapabilities(kLeft, {.enhanced_port0 = true});
  const fabric::Port& port0 = fabric.port({kLeft, 0});
  EXPECT_EQ(SetPort(left_, 0, kPortInfo.port_state, PortState::kActive), kInvalid);
  EXPECT_EQ(SetPort(left_, 0, kPortInfo.port_state, PortState::kArmed), 0);
  EXPECT_EQ(SetPort(left_, 0, kPortInfo.port_state, PortState::kActive), 0);
  EXPECT_EQ(SetPort(left_, 0, kPortInfo.neighbor_mtu, 4), 0);
  EXPECT_EQ(port0.state(), PortState::kActive);
  EXPECT_EQ(port0.info.Get(kPortInfo.neighbor_mtu), 4);
  EXPECT_EQ(SetPort(left_, 0, kPortInfo.port_state, PortState::kDown), 0);
  EXPECT_EQ(port0.state(), PortState::kInit);
}

TEST_F(SmaTest, ExtendedSpeedsAreSetOnlyByAnSmThatKnowsThem) {
  fabric.SetRate({kLeft, 2}, {4, mad::LinkSpeed::kEdr});
  const mad::PortInfo fdr_only = Unchanged(left_, 2).Set(kPortInfo.link_speed_ext_enabled, 1);
  const mad::PortInfo& held = fabric.port({kLeft, 2}).info;
  EXPECT_EQ(StatusOf(SetSmp(left_, 2, fdr_only)), 0);
  EXPECT_EQ(held.Get(kPortInfo.link_speed_ext_enabled), 3);
  constexpr uint32_t kModifier = mad::kSmSupportsExtendedSpeeds | 2;
  EXPECT_EQ(StatusOf(SetSmp(left_, kModifier, fdr_only)), 0);
  EXPECT_EQ(held.Get(kPortInfo.link_speed_ext_enabled), 1);
  const auto hdr = mad::PortInfo(fdr_only).Set(kPortInfo.link_speed_ext_enabled, 4);
  EXPECT_EQ(StatusOf(SetSmp(left_, kModifier, hdr)), kInvalid);
}

TEST_F(SmaTest, NewVlsOnAnActiveAdapterDropItsLink) {
  BringUp();
  EXPECT_EQ(SetPort(host2_, 1, kPortInfo.operational_vls, 2), 0);
  EXPECT_EQ(fabric.port({kLeft, 2}).state(), PortState::kInit);
}

TEST_F(SmaTest, APortThatRequiresAGrhSendsOnlySmpsWithoutOne) {
  fabric.SetCapabilities({kHost0, 1}, {.requires_grh = true});
  BringUp();
  mad::Address to{.lid = kHost1Lid};
  EXPECT_TRUE(absl::IsInvalidArgument(fabric.Transmit({kHost0, 1}, Datagram(), to)));
  to.grh = mad::Grh{.gid = fabric.port({kHost1, 1}).gid()};
  EXPECT_OK(fabric.Transmit({kHost0, 1}, Datagram(), to));
}

TEST_F(SmaTest, MKeyProtectsByLevelUntilItsLeaseEnds) {
  const MKey key(0x5ec);
  const mad::PortInfo keyed =
      Unchanged(host2_, 1).Set(kPortInfo.m_key, key).Set(kPortInfo.m_key_lease_period, 2);
  const auto protect = [&](uint8_t level) {
    const mad::PortInfo info = mad::PortInfo(keyed).Set(kPortInfo.m_key_protect_bits, level);
    return StatusOf(SetSmp(host2_, 1, info).Set(mad::kSmp.m_key, key));
  };
  EXPECT_EQ(protect(0), 0);
  EXPECT_EQ(Get<mad::PortInfo>(host2_).Get(kPortInfo.m_key), key);
  EXPECT_FALSE(Ask(SetSmp(host2_, 1, keyed)));
  EXPECT_EQ(protect(1), 0);
  EXPECT_EQ(Get<mad::PortInfo>(host2_).Get(kPortInfo.m_key), MKey());
  EXPECT_EQ(protect(2), 0);
  Advance(seconds(3));
  EXPECT_FALSE(Ask(GetSmp<mad::NodeInfo>(host2_)));
  EXPECT_THAT(Losses(), ElementsAre("M_Key violation"));
  Advance(seconds(2));
  EXPECT_EQ(Get<mad::PortInfo>(host2_).Get(kPortInfo.m_key), key);
  EXPECT_EQ(Get<mad::PortInfo>(host2_).Get(kPortInfo.m_key_violations), 1);
}

TEST_F(SmaTest, FullQueueDrops) {
  const uint32_t limit = fabric.parameters().sma_queue_limit;
  for (uint32_t i = 0; i < limit + 3; ++i) {
    ASSERT_OK(fabric.Transmit({kHost0, 1}, GetSmp<mad::NodeInfo>(left_), mad::kDirectedAddress));
  }
  Advance();
  EXPECT_THAT(All<mad::MadSent>(kLeft), SizeIs(limit));
  EXPECT_THAT(All<mad::MadLost>(kLeft), SizeIs(3));
  EXPECT_GT(events.back().time, Time(limit * fabric.parameters().sma_service_time));
}

TEST_F(SmaTest, Trap128RepeatsUntilItsOwnRepressComes) {
  WriteRoutes();
  const MKey key(7);
  StatusOf(SetSmp(
      left_, 0,
      Unchanged(left_, 0).Set(kPortInfo.master_sm_lid, kHost0Lid).Set(kPortInfo.m_key, key)));
  fabric.LinkDown({kLeft, 2});
  const std::vector<mad::Mad> old = TrapsWithin(seconds(3));
  ASSERT_THAT(old, SizeIs(3));
  EXPECT_THAT(old, Each(old[0]));
  EXPECT_EQ(old[0].Get(mad::kSmp.m_key), MKey());
  EXPECT_EQ(old[0].payload<mad::Notice>().Get(mad::kNotice.trap_number), 128);
  EXPECT_EQ(old[0].payload<mad::Notice>().Get(mad::kNoticeDetail.switch_lid), kLeftLid);

  fabric.LinkUp({kLeft, 2});
  Ask(mad::MakeResponse(old[0]).Set(mad::kSmp.m_key, key), mad::SmiAddress(kLeftLid));
  const mad::Mad fresh = TrapsWithin(seconds(1)).at(0);
  Ask(mad::MakeResponse(fresh), mad::SmiAddress(kLeftLid));
  EXPECT_THAT(TrapsWithin(seconds(1)), SizeIs(1)) << "that repress lacked the M_Key";
  Ask(mad::MakeResponse(fresh).Set(mad::kSmp.m_key, key), mad::SmiAddress(kLeftLid));
  EXPECT_EQ(queue.pending(), 0);
}

TEST_F(SmaTest, Trap144WaitsWhileMutedAndEndsWhenQuieted) {
  WriteRoutes();
  SetPort(host2_, 1, kPortInfo.master_sm_lid, kHost0Lid);
  fabric.Mute(kHost2);
  fabric.SetIsSm({kHost2, 1}, true);
  EXPECT_THAT(TrapsWithin(seconds(2)), IsEmpty());
  fabric.Heal();
  const auto notice = TrapsWithin(seconds(1)).at(0).payload<mad::Notice>();
  EXPECT_EQ(notice.Get(mad::kNotice.trap_number), 144);
  EXPECT_EQ(notice.Get(mad::kNoticeDetail.port_lid), kHost2Lid);
  EXPECT_NE(notice.Get(mad::kNoticeDetail.capability_mask) & mad::kIsSm, 0);
  fabric.QuietTraps();
  fabric.SetIsSm({kHost2, 1}, false);
  EXPECT_EQ(queue.pending(), 0);
}

// A well-formed Get or Set with a few bytes changed, or now and then all of them.
mad::Mad MutatedSmp(sim::Random& random, const mad::PortInfo& port_info) {
  const std::vector<Path> paths = {{}, {1}, {1, 2}, {1, 3}, {1, 3, 1}, {1, 3, 3, 3, 3}};
  const Method method = random.Chance(1, 2) ? Method::kSet : Method::kGet;
  const auto attribute = static_cast<mad::AttributeId>(random.Between(0x10, 0x20));
  const auto modifier = static_cast<uint32_t>(random.Next() & 0x0003'0003);
  mad::Mad smp =
      mad::MakeDirectedSmp(method, attribute, modifier, paths[random.Below(paths.size())]);
  smp.set_payload(port_info);
  for (uint64_t left = random.Chance(1, 10) ? 1000 : random.Below(5); left > 0; --left) {
    const uint64_t index = random.Below(random.Chance(1, 2) ? 36 : 256);
    smp.bytes[index] = static_cast<uint8_t>(random.Chance(1, 2) ? random.Below(5) : random.Next());
  }
  return smp;
}

TEST(RandomSmpTest, NoBytesUpsetTheModelAndARebootMendsIt) {
  for (uint64_t seed = 1; seed <= 20; ++seed) {
    SCOPED_TRACE(seed);
    Rig rig;
    rig.BringUp();
    const mad::PortInfo port_info = rig.Unchanged({}, 1);
    sim::Random random(seed, "SMPs");
    for (int i = 0; i < 500; ++i) {
      const NodeId sender(random.Chance(3, 4) ? 0 : random.Below(5));
      const Lid to = random.Chance(2, 3) ? kPermissiveLid : Lid(random.Below(13));
      rig.fabric
          .Transmit(rig.fabric.topology().DefaultPort(sender), MutatedSmp(random, port_info),
                    mad::SmiAddress(to))
          .IgnoreError();
      rig.Advance(Duration(random.Below(20'000)));
      if (random.Chance(1, 100)) {
        rig.fabric.PowerOff(sender);
        rig.fabric.PowerOn(sender);
      }
    }
    rig.fabric.QuietTraps();
    rig.Advance();
    EXPECT_GT(rig.All<mad::MadReceived>().size(), 100);
    EXPECT_EQ(rig.fabric.mads_in_flight(), 0);
    EXPECT_EQ(rig.queue.pending(), 0);
    for (const NodeId node : {kHost0, kHost1, kHost2, kLeft, kRight}) {
      rig.fabric.PowerOff(node);
      rig.fabric.PowerOn(node);
    }
    rig.BringUp();
  }
}

}  // namespace
}  // namespace weft::test
