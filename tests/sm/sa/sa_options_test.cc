// What the SA's options change, and how its groups and services follow new options and partitions.
#include <gmock/gmock.h>
#include <infiniband/verbs.h>

#include "mad/wire/link_rate.h"
#include "mad/wire/subnet_records.h"
#include "tests/sm/sa/sa_fixture.h"

namespace weft::sm::sa {
namespace {

using mad::kMcMemberRecord;
using mad::kPathRecord;
using mad::McMemberRecord;
using mad::Method;
using testing::ElementsAre;
using testing::IsEmpty;

class SaOptionsTest : public SaFixture {
 protected:
  using Member = Wanted<McMemberRecord>;
  static constexpr Gid kIpGroup{0xff12'401b'ffff'0000, Guid(0xfb)};
  static constexpr Gid kTenantBroadcast{0xff12'401b'8002'0000, Guid(0xffff'ffff)};
  static constexpr PKey kTenant{0x8002};

  static Member Named(const Gid& mgid, Lid port = kNearHost) {
    return Member()
        .With(kMcMemberRecord.mgid, mgid)
        .With(kMcMemberRecord.port_gid, GidAt(port))
        .With(kMcMemberRecord.join_state, 1);
  }
  static Member Described(const Gid& mgid, QKey q_key = QKey(0x0b1b)) {
    return Named(mgid)
        .With(kMcMemberRecord.q_key, q_key)
        .With(kMcMemberRecord.p_key, kDefaultPKey)
        .With(kMcMemberRecord.sl, 0)
        .With(kMcMemberRecord.flow_label, 0)
        .With(kMcMemberRecord.tclass, 0);
  }
  uint16_t Join(const Member& member, Lid from = kNearHost) {
    const mad::Mad response = Ask(member.As(Method::kSet), from);
    granted_ = response.payload<McMemberRecord>();
    return response.status();
  }
  mad::PathRecord PathTo(Lid destination) {
    return Table(Wanted<mad::PathRecord>()
                     .With(kPathRecord.slid, kNearHost)
                     .With(kPathRecord.dlid, destination))
        .at(0);
  }
  mad::PortInfo& InfoAt(Lid lid) { return NodeAt(lid).ports[1].info; }

  // Adds partition 2 with its broadcast group, and makes these hosts its members.
  void AddTenant(const std::vector<Lid>& hosts) {
    options_.partitions.resize(1);
    options_.partitions.push_back({.name = "B", .number = 2, .groups = {IpoibBroadcastGroup(2)}});
    sa_->SetOptions(options_);
    Partitions partitions;
    for (const Lid host : hosts) partitions.Assign(GidAt(host).guid, {kDefaultPKey, kTenant});
    sa_->SetPartitions(std::move(partitions));
  }

  Options options_;
  McMemberRecord granted_;
};

TEST_F(SaOptionsTest, JoinsAndNewGroupsAreJudgedByNeighborMtu) {
  InfoAt(kNearHost).Set(mad::kPortInfo.neighbor_mtu, IBV_MTU_1024);
  EXPECT_EQ(Join(Named(kBroadcastMgid)), kRequestInvalid);
  ASSERT_EQ(Join(Described({})), 0);
  EXPECT_EQ(granted_.Get(kMcMemberRecord.mtu), IBV_MTU_1024);
}

TEST_F(SaOptionsTest, ANewIpoibGroupMustAgreeWithItsBroadcastGroup) {
  constexpr Gid kWithoutBroadcastGroup{0xff15'601b'ffff'0000, Guid(1)};
  EXPECT_EQ(Join(Described(kIpGroup, QKey(1))), kRequestInvalid);
  EXPECT_EQ(Join(Described(kIpGroup).With(kMcMemberRecord.sl, 1)), kRequestInvalid);
  EXPECT_EQ(Join(Described(kWithoutBroadcastGroup)), kRequestInvalid);
  EXPECT_EQ(Join(Described(kIpGroup)), 0);
  options_.sa.validate_ipoib_groups = false;
  sa_->SetOptions(options_);
  EXPECT_EQ(Join(Described(kWithoutBroadcastGroup, QKey(1))), 0);
}

TEST_F(SaOptionsTest, WithoutValidationAJoinLearnsTheGroupsParameters) {
  options_.sa.validate_joins = false;
  sa_->SetOptions(options_);
  ASSERT_EQ(Join(Described(kBroadcastMgid, QKey(1))), 0);
  EXPECT_EQ(granted_.Get(kMcMemberRecord.q_key), QKey(0x0b1b));
}

TEST_F(SaOptionsTest, SolicitedNodeGroupsCanShareAnMlidUntilTheLastEnds) {
  const auto solicited = [](uint64_t node) {
    return Gid{0xff12'601b'ffff'0000, Guid(0x1'ff00'0000 | node)};
  };
  const auto mlid_of = [&](const Gid& mgid) {
    EXPECT_EQ(Join(Described(mgid)), 0);
    return granted_.Get(kMcMemberRecord.mlid).value();
  };
  options_.sa.consolidate_ipv6_solicited_nodes = true;
  sa_->SetOptions(options_);
  EXPECT_EQ(mlid_of(solicited(7)), 0xc001);
  EXPECT_EQ(mlid_of(solicited(5)), 0xc001);
  ASSERT_EQ(Ask(Named(solicited(7)).As(Method::kDelete)).status(), 0);
  EXPECT_EQ(mlid_of(kIpGroup), 0xc002);
  ASSERT_EQ(Ask(Named(solicited(5)).As(Method::kDelete)).status(), 0);
  EXPECT_EQ(mlid_of({}), 0xc001);
}

TEST_F(SaOptionsTest, WithoutMulticastItGrantsNoJoinAndSaysSo) {
  ASSERT_EQ(Join(Named(kBroadcastMgid)), 0);
  options_.multicast = false;
  sa_->SetOptions(options_);
  EXPECT_THAT(sa_->group_members(), IsEmpty());
  EXPECT_EQ(Join(Named(kBroadcastMgid)), kRequestInvalid);
  const auto info =
      Ask(Wanted<mad::ClassPortInfo>().As(Method::kGet)).payload<mad::ClassPortInfo>();
  EXPECT_EQ(info.Get(mad::kClassPortInfo.capability_mask) & UMAD_SA_CAP_MASK_IS_UD_MCAST_SUP, 0);
}

TEST_F(SaOptionsTest, ARateIsOneThatTheHostsKnow) {
  const auto train = [&](Lid lid, const char* rate) {
    for (Port& port : NodeAt(lid).ports) {
      port.info.Set(mad::kPortInfo.capability_mask, mad::kIsExtendedSpeedsSupported);
      mad::LinkRate::Parse(rate).value_or(mad::LinkRate()).WriteTo(port.info);
    }
  };
  for (const Lid lid : {kSmHost, kNearHost, kNearSwitch}) train(lid, "4xNDR");
  EXPECT_EQ(PathTo(kSmHost).Get(kPathRecord.rate), IBV_RATE_400_GBPS);
  options_.sa.max_rate = IBV_RATE_300_GBPS;
  sa_->SetOptions(options_);
  EXPECT_EQ(PathTo(kSmHost).Get(kPathRecord.rate), IBV_RATE_300_GBPS);
  ASSERT_EQ(Join(Described({})), 0);
  EXPECT_EQ(granted_.Get(kMcMemberRecord.rate), IBV_RATE_300_GBPS);

  // An adapter from before 2x links does not know the code of 50 Gb/s.
  sa_->SetOptions({});
  train(kNearHost, "4xEDR");
  train(kSmHost, "2xEDR");
  EXPECT_EQ(PathTo(kSmHost).Get(kPathRecord.rate), IBV_RATE_40_GBPS);
}

TEST_F(SaOptionsTest, TheQuirkLowersATavorsMtu) {
  NodeAt(kSmHost).info.Set(mad::kNodeInfo.device_id, 23108).Set(mad::kNodeInfo.vendor_id, 0x2c9);
  EXPECT_EQ(PathTo(kSmHost).Get(kPathRecord.mtu), IBV_MTU_4096);
  options_.sa.enable_quirks = true;
  sa_->SetOptions(options_);
  EXPECT_EQ(PathTo(kSmHost).Get(kPathRecord.mtu), IBV_MTU_1024);
  EXPECT_EQ(PathTo(kFarHost).Get(kPathRecord.mtu), IBV_MTU_2048);
}

TEST_F(SaOptionsTest, ASubscriptionCanOutlastItsPortsAbsence) {
  for (const bool drops : {false, true}) {
    options_.sa.drop_event_subscriptions = drops;
    sa_->SetOptions(options_);
    ASSERT_EQ(Inform(AllTraps()), 0);
    sa_->OnPortLeft(GidAt(kNearHost));
    EXPECT_EQ(Table(Wanted<mad::InformInfoRecord>()).size(), drops ? 0 : 1);
  }
}

TEST_F(SaOptionsTest, ARevokedTenantLosesItsGroupsAndServices) {
  AddTenant({kNearHost, kFarHost});
  const auto service = Wanted<mad::ServiceRecord>()
                           .With(mad::kServiceRecord.service_id, ServiceId(1))
                           .With(mad::kServiceRecord.service_gid, GidAt(kFarHost))
                           .With(mad::kServiceRecord.service_p_key, kTenant);
  ASSERT_EQ(Ask(service.As(Method::kSet)).status(), 0);
  ASSERT_EQ(Join(Named(kTenantBroadcast, kFarHost), kFarHost), 0);
  ASSERT_EQ(Join(Named(kTenantBroadcast)), 0);

  AddTenant({kNearHost});
  EXPECT_THAT(Table(Member(), /*sm_key=*/1), ElementsAre(granted_));
  EXPECT_THAT(Table(service), IsEmpty());
  EXPECT_EQ(Join(Named(kTenantBroadcast, kFarHost), kFarHost), kRequestInvalid);

  sa_->SetOptions({});
  sa_->SetPartitions({});
  ASSERT_EQ(sa_->group_members().size(), 1);
  EXPECT_EQ(sa_->group_members()[0].mlid, kFirstMulticastLid);
}

TEST_F(SaOptionsTest, AGroupTakesNewParametersOnceItsMembersHaveLeft) {
  const auto mtu = [&] { return Table(Member()).at(0).Get(kMcMemberRecord.mtu); };
  const auto define = [&](uint8_t code) {
    options_.partitions[0].groups[0].Set(kMcMemberRecord.mtu, code);
    sa_->SetOptions(options_);
  };
  define(IBV_MTU_1024);
  EXPECT_EQ(mtu(), IBV_MTU_1024);
  ASSERT_EQ(Join(Named(kBroadcastMgid)), 0);
  define(IBV_MTU_4096);
  EXPECT_EQ(mtu(), IBV_MTU_1024);
  EXPECT_THAT(env_.EventsOf<mad::Logged>().back().text, testing::HasSubstr("keeps its old"));
  ASSERT_EQ(Ask(Named(kBroadcastMgid).As(Method::kDelete)).status(), 0);
  EXPECT_EQ(mtu(), IBV_MTU_4096);
}

TEST_F(SaOptionsTest, APartitionsSlCountsOnlyWithQos) {
  options_.partitions[0].sl = 2;
  options_.partitions[0].groups[0].Set(kMcMemberRecord.sl, 2);
  for (const bool enabled : {false, true}) {
    options_.qos.enabled = enabled;
    sa_->SetOptions(options_);
    EXPECT_EQ(PathTo(kFarHost).Get(kPathRecord.sl), enabled ? 2 : 0);
    EXPECT_EQ(Table(Member()).at(0).Get(kMcMemberRecord.sl), enabled ? 2 : 0);
  }
}

}  // namespace
}  // namespace weft::sm::sa
