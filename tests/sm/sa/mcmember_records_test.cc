#include <endian.h>
#include <gmock/gmock.h>
#include <infiniband/umad_sa_mcm.h>
#include <infiniband/verbs.h>

#include <cstring>

#include "tests/sm/sa/sa_fixture.h"

namespace weft::sm::sa {
namespace {

using mad::kMcMemberRecord;
using mad::McMemberRecord;
using mad::Method;
using testing::ElementsAre;
using testing::IsEmpty;

class SaMulticastTest : public SaFixture {
 protected:
  using Member = Wanted<McMemberRecord>;
  static constexpr Gid kMgid{0xff12'0000'0000'0000, Guid(7)};
  static constexpr uint64_t kTrusted = 1;

  static Member In(const Gid& mgid, Lid port = kNearHost, uint8_t join_state = 1) {
    return Member()
        .With(kMcMemberRecord.mgid, mgid)
        .With(kMcMemberRecord.port_gid, GidAt(port))
        .With(kMcMemberRecord.join_state, join_state);
  }

  static Member Founder(const Gid& mgid, Lid port = kNearHost) {
    return In(mgid, port)
        .With(kMcMemberRecord.q_key, QKey(0x1234))
        .With(kMcMemberRecord.p_key, kDefaultPKey)
        .With(kMcMemberRecord.sl, 0)
        .With(kMcMemberRecord.flow_label, 0)
        .With(kMcMemberRecord.tclass, 0);
  }

  uint16_t Join(const Member& member, Lid from = kNearHost) {
    return Change(member.As(Method::kSet), from);
  }
  uint16_t Leave(const Member& member, Lid from = kNearHost) {
    return Change(member.As(Method::kDelete), from);
  }
  uint16_t Change(const mad::Mad& request, Lid from) {
    const mad::Mad response = Ask(request, from);
    last_ = response.payload<McMemberRecord>();
    return response.status();
  }

  McMemberRecord last_;
};

TEST_F(SaMulticastTest, TheBroadcastGroupHasOpenSmsDefaults) {
  ASSERT_EQ(Join(In(kBroadcastMgid)), 0);
  umad_sa_mcmember_record record{};
  std::memcpy(&record, last_.bytes.data(), last_.bytes.size());
  EXPECT_EQ(FormatGid(last_.Get(kMcMemberRecord.mgid)), "ff12:401b:ffff::ffff:ffff");
  EXPECT_EQ(be32toh(record.qkey), 0x0b1b);
  EXPECT_EQ(be16toh(record.mlid), 0xc000);
  EXPECT_EQ(be16toh(record.pkey), 0xffff);
  EXPECT_EQ(record.mtu, 0x84);
  EXPECT_EQ(record.rate, 0x83);
  EXPECT_EQ(record.pkt_life, 0x92);
  EXPECT_EQ(record.scope_state, 0x21);
}

TEST_F(SaMulticastTest, ARepeatedQueryThatIsNeverAcknowledgedIsAnsweredEachTime) {
  const Member wanted = Member()
                            .With(kMcMemberRecord.mgid, kBroadcastMgid)
                            .With(kMcMemberRecord.p_key, kDefaultPKey)
                            .With(kMcMemberRecord.scope, 2);
  ASSERT_EQ(wanted.components, 0x8081);
  mad::Mad query = wanted.As(Method::kGetTable).Set(mad::kHeader.attribute_modifier, 0xffffffff);
  for (uint64_t asked = 0; asked < 12; ++asked) {
    transport_.TakeSent();
    transport_.Deliver(query.Set(mad::kHeader.tid, Tid(asked / 4)), {.lid = kNearHost});
    ASSERT_EQ(transport_.sent().size(), 1);
    const mad::Mad& response = transport_.sent()[0].mad;
    EXPECT_EQ(response.method(), Method::kGetTableResp);
    EXPECT_EQ(response.status(), 0);
    EXPECT_EQ(response.Get(mad::kSa.attribute_offset), 7);
    EXPECT_EQ(response.payload<McMemberRecord>().Get(kMcMemberRecord.mlid), kFirstMulticastLid);
    env_.Advance(std::chrono::seconds(1));
  }
  env_.RunUntilIdle();
  EXPECT_EQ(sa_->outstanding(), 0);
}

TEST_F(SaMulticastTest, OnlyATrustedQuerySeesMembers) {
  ASSERT_EQ(Join(In(kBroadcastMgid)), 0);
  ASSERT_EQ(Join(In(kBroadcastMgid, kFarHost, 2), kFarHost), 0);
  const std::vector<McMemberRecord> groups = Table(Member());
  ASSERT_EQ(groups.size(), 1);
  EXPECT_EQ(groups[0].Get(kMcMemberRecord.port_gid), Gid{});
  EXPECT_EQ(groups[0].Get(kMcMemberRecord.join_state), 0);
  EXPECT_EQ(Table(Member(), kTrusted).size(), 2);
  EXPECT_THAT(Table(Member().With(kMcMemberRecord.join_state, 2), kTrusted), ElementsAre(last_));
  EXPECT_EQ(Table(Member().With(kMcMemberRecord.port_gid, GidAt(kFarHost))), groups);
  EXPECT_THAT(Table(Member().With(kMcMemberRecord.port_gid, GidAt(kSmHost))), IsEmpty());
}

TEST_F(SaMulticastTest, AGetNeedsExactlyOneRecord) {
  ASSERT_EQ(Join(Founder(kMgid)), 0);
  EXPECT_EQ(Ask(Member().As(Method::kGet)).status(), kTooManyRecords);
  EXPECT_EQ(Ask(Member().With(kMcMemberRecord.q_key, QKey(0x1234)).As(Method::kGet)).status(), 0);
  EXPECT_EQ(Ask(Member().With(kMcMemberRecord.sl, 1).As(Method::kGet)).status(), kNoRecords);
}

TEST_F(SaMulticastTest, ANewGroupGetsWhatItsFounderCanDoAndAnMgidIfItHasNone) {
  ASSERT_EQ(Join(Founder({})), 0);
  EXPECT_EQ(FormatGid(last_.Get(kMcMemberRecord.mgid)), "ff12:a01b:fe80::1");
  EXPECT_EQ(last_.Get(kMcMemberRecord.mlid), Lid(0xc001));
  EXPECT_EQ(last_.Get(kMcMemberRecord.mtu), IBV_MTU_4096);
  EXPECT_EQ(last_.Get(kMcMemberRecord.rate), IBV_RATE_40_GBPS);
  EXPECT_EQ(Join(In(last_.Get(kMcMemberRecord.mgid), kFarHost), kFarHost), kRequestInvalid);
  ASSERT_EQ(Join(Founder({}).With(kMcMemberRecord.mtu_selector, 1).With(kMcMemberRecord.mtu, 4)),
            0);
  EXPECT_EQ(FormatGid(last_.Get(kMcMemberRecord.mgid)), "ff12:a01b:fe80::2");
  EXPECT_EQ(last_.Get(kMcMemberRecord.mtu), IBV_MTU_1024);
}

TEST_F(SaMulticastTest, ARefusedJoinChangesNothing) {
  ASSERT_EQ(Join(In(kBroadcastMgid, kSmHost, 2), kSmHost), 0);
  ASSERT_EQ(Inform(AllTraps()), 0);
  const std::vector<McMemberRecord> before = Table(Member(), kTrusted);
  const Member broadcast = In(kBroadcastMgid);
  const std::vector<std::pair<Member, uint16_t>> cases = {
      {In(kBroadcastMgid, kNearHost, 0), kRequestInvalid},
      {In(kBroadcastMgid, Lid(99)), kRequestInvalid},
      {In(kBroadcastMgid, kSmHost), kRequestInvalid},  // Another port's membership.
      {broadcast.Without(kMcMemberRecord.port_gid), kInsufficientComponents},
      {broadcast.With(kMcMemberRecord.q_key, QKey(1)), kRequestInvalid},
      {broadcast.With(kMcMemberRecord.p_key, PKey(0x8002)), kRequestInvalid},
      {broadcast.With(kMcMemberRecord.mtu_selector, 2).With(kMcMemberRecord.mtu, 5),
       kRequestInvalid},
      {In(kMgid), kInsufficientComponents},
      {Founder(kMgid).With(kMcMemberRecord.join_state, 2), kRequestInvalid},
      {Founder(kMgid).With(kMcMemberRecord.p_key, PKey(0x8002)), kRequestInvalid},
      {Founder(kMgid).With(kMcMemberRecord.rate_selector, 0).With(kMcMemberRecord.rate, 7),
       kRequestInvalid},
      {Founder(GidAt(kFarHost)), kRequestInvalid},
      {Founder({0xff22'0000'0000'0000, Guid(1)}), kRequestInvalid},
      {Founder({0xff12'a01b'0000'0000, Guid(1)}), kRequestInvalid},
  };
  for (size_t i = 0; i < cases.size(); ++i) EXPECT_EQ(Join(cases[i].first), cases[i].second) << i;
  EXPECT_EQ(Table(Member(), kTrusted), before);
  EXPECT_THAT(TakeTraps(), IsEmpty());
}

TEST_F(SaMulticastTest, JoinStatesAddUpAndLeaveBitByBit) {
  ASSERT_EQ(Join(In(kBroadcastMgid, kNearHost, 1)), 0);
  ASSERT_EQ(Join(In(kBroadcastMgid, kNearHost, 2)), 0);
  EXPECT_EQ(last_.Get(kMcMemberRecord.join_state), 3);
  EXPECT_EQ(Leave(In(kBroadcastMgid, kNearHost, 6)), kRequestInvalid);
  EXPECT_EQ(Leave(In(kBroadcastMgid, kNearHost, 2), kFarHost), kRequestInvalid);
  ASSERT_EQ(Leave(In(kBroadcastMgid, kNearHost, 2)), 0);
  EXPECT_EQ(last_.Get(kMcMemberRecord.join_state), 1);
  EXPECT_EQ(Leave(In(kBroadcastMgid)), 0);
  EXPECT_EQ(Leave(In(kBroadcastMgid)), kRequestInvalid);
}

TEST_F(SaMulticastTest, AProxyMembershipIsOpenToThePartition) {
  ASSERT_EQ(Join(In(kBroadcastMgid, kFarHost)), 0);
  EXPECT_TRUE(last_.Get(kMcMemberRecord.proxy_join));
  EXPECT_EQ(Leave(In(kBroadcastMgid, kFarHost), kSmHost), 0);
}

TEST_F(SaMulticastTest, TheLastFullMemberTakesTheGroupAlongWithOneTrap) {
  ASSERT_EQ(Inform(AllTraps()), 0);
  ASSERT_EQ(Join(Founder(kMgid, kFarHost), kFarHost), 0);
  ASSERT_EQ(Join(In(kMgid, kNearHost, 4)), 0);
  ASSERT_EQ(Join(In(kMgid, kSmHost), kSmHost), 0);
  ASSERT_EQ(Leave(In(kMgid, kSmHost), kSmHost), 0);
  EXPECT_THAT(TakeTraps(), ElementsAre(66));
  ASSERT_EQ(Leave(In(kMgid, kFarHost), kFarHost), 0);
  EXPECT_THAT(TakeTraps(), ElementsAre(67));
  EXPECT_THAT(Table(Member().With(kMcMemberRecord.mgid, kMgid), kTrusted), IsEmpty());
}

TEST_F(SaMulticastTest, APortThatLeavesEndsItsGroupsButAWellKnownOneStaysDefined) {
  const std::vector<McMemberRecord> at_first = Table(Member());
  ASSERT_EQ(Join(Founder(kMgid, kFarHost), kFarHost), 0);
  ASSERT_EQ(Join(In(kBroadcastMgid, kFarHost), kFarHost), 0);
  ASSERT_EQ(Join(In(kBroadcastMgid, kNearHost, 2)), 0);
  ASSERT_EQ(Inform(AllTraps()), 0);
  sa_->OnPortLeft(GidAt(kFarHost));
  EXPECT_THAT(TakeTraps(), ElementsAre(65, 67, 67));
  EXPECT_EQ(Table(Member()), at_first);
  EXPECT_THAT(Table(Member(), kTrusted), IsEmpty());
}

TEST_F(SaMulticastTest, MlidsRunOutWithTheSmallestSwitchAndComeBack) {
  NodeAt(kFarSwitch).switch_info.Set(mad::kSwitchInfo.multicast_fdb_cap, 2);
  ASSERT_EQ(Join(Founder(kMgid)), 0);
  EXPECT_EQ(Join(Founder({})), kNoResources);
  ASSERT_EQ(Leave(In(kMgid)), 0);
  EXPECT_EQ(Join(Founder({})), 0);
}

TEST_F(SaMulticastTest, APortOutsideThePartitionCannotJoinSeeOrHearOfAGroup) {
  IsolateFarHost();
  ASSERT_EQ(Inform(AllTraps()), 0);
  EXPECT_EQ(Join(In(kBroadcastMgid, kFarHost), kFarHost), kRequestInvalid);
  ASSERT_EQ(Join(Founder(kMgid, kFarHost).With(kMcMemberRecord.p_key, PKey(0x8002)), kFarHost), 0);
  EXPECT_EQ(Table(Member()).size(), 1);
  EXPECT_THAT(TakeTraps(), IsEmpty());
}

}  // namespace
}  // namespace weft::sm::sa
