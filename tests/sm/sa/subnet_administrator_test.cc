// The SA's core and life cycle, and its subscriptions and Reports.
#include <gmock/gmock.h>

#include <set>

#include "sim/random.h"
#include "sm/sa/reporter.h"
#include "sm/sa/subscriptions.h"
#include "tests/sm/sa/sa_fixture.h"

namespace weft::sm::sa {
namespace {

using mad::kInformInfo;
using mad::kNotice;
using mad::Method;
using testing::ElementsAre;
using testing::IsEmpty;

class SaTest : public SaFixture {
 protected:
  static mad::Mad Query(Method method, mad::AttributeId attribute) {
    return mad::MakeMad(mad::MgmtClass::kSubnAdm, method, attribute);
  }

  static mad::Notice Trap(uint16_t number, Lid issuer) {
    return mad::Notice()
        .Set(kNotice.is_generic, true)
        .Set(kNotice.type, 1)
        .Set(kNotice.producer_type, 2)
        .Set(kNotice.trap_number, number)
        .Set(kNotice.issuer_lid, issuer);
  }

  const mad::Mad paths_ = Query(Method::kGetTable, mad::PathRecord::kId);
};

TEST_F(SaTest, DescribesItself) {
  const mad::Mad response =
      Ask(Query(Method::kGet, mad::ClassPortInfo::kId).Set(mad::kSa.sm_key, 1));
  const auto info = response.payload<mad::ClassPortInfo>();
  EXPECT_EQ(info.Get(mad::kClassPortInfo.class_version), 2);
  EXPECT_EQ(info.Get(mad::kClassPortInfo.capability_mask),
            UMAD_SA_CAP_MASK_IS_UD_MCAST_SUP | UMAD_SA_CAP_MASK_IS_MULTIPATH_SUP |
                UMAD_SA_CAP_MASK_IS_PORTINFO_CAP_MASK_MATCH_SUP);
  EXPECT_EQ(response.Get(mad::kSa.sm_key), 0);
}

TEST_F(SaTest, WhatIsNotSupportedHasItsStatus) {
  EXPECT_EQ(Ask(Query(Method::kGet, 0x7777)).status(), 0x000c);
  EXPECT_EQ(Ask(Query(Method::kDelete, mad::PathRecord::kId)).status(), 0x000c);
  EXPECT_EQ(Ask(Query(Method::kGetTraceTable, UMAD_SA_ATTR_TRACE_REC)).status(), 0x0008);
  EXPECT_EQ(Ask(Query(static_cast<Method>(0x7f), mad::PathRecord::kId)).status(), 0x0008);
  EXPECT_EQ(Ask(mad::Mad(paths_).Set(mad::kHeader.class_version, 1)).status(), 0x0004);
  EXPECT_EQ(Ask(mad::Mad(paths_).Set(mad::kHeader.base_version, 2)).status(), 0x0004);
}

TEST_F(SaTest, AWrongKeyIsLoggedAndGetsNoAnswer) {
  transport_.Deliver(mad::Mad(paths_).Set(mad::kSa.sm_key, 2), {.lid = kNearHost});
  EXPECT_THAT(transport_.sent(), IsEmpty());
  EXPECT_THAT(env_.EventsOf<mad::Logged>().at(0).text, testing::HasSubstr("SM_Key is wrong"));
}

TEST_F(SaTest, IsSilentUnlessItIsMasterAndKnowsTheRequester) {
  const auto ask_from = [&](Lid lid) {
    transport_.Deliver(paths_, {.lid = lid});
    transport_.Deliver(Query(Method::kGet, 0x7777), {.lid = lid});
    transport_.Deliver(mad::Mad(paths_).Set(mad::kHeader.class_version, 1), {.lid = lid});
  };
  ask_from(Lid(99));
  sa_->SetSubnet(nullptr);
  ask_from(kNearHost);
  sa_->SetSubnet(&subnet_);
  sa_->SetMaster(false);
  ask_from(kNearHost);
  EXPECT_THAT(transport_.sent(), IsEmpty());
  sa_->SetMaster(true);
  EXPECT_EQ(Ask(paths_).status(), 0);
}

TEST_F(SaTest, TheEndOfMastershipForgetsSubscriptions) {
  ASSERT_EQ(Inform(AllTraps()), 0);
  sa_->SetMaster(true);
  sa_->OnPortJoined(GidAt(kFarHost));
  EXPECT_THAT(TakeTraps(), ElementsAre(64));
  sa_->SetMaster(false);
  sa_->SetMaster(true);
  sa_->OnPortJoined(GidAt(kFarHost));
  EXPECT_THAT(TakeTraps(), IsEmpty());
}

TEST_F(SaTest, StopEndsEverythingAndNothingFollows) {
  ASSERT_EQ(Inform(AllTraps()), 0);
  Ask(paths_);
  for (int i = 0; i < 43; ++i) sa_->Report(Trap(128, kNearSwitch));
  EXPECT_EQ(sa_->outstanding(), 44);
  transport_.TakeSent();

  sa_->Stop();
  sa_->SetMaster(true);
  sa_->SetSubnet(&subnet_);
  sa_->Report(Trap(128, kNearSwitch));
  sa_->OnPortLeft(GidAt(kFarHost));
  EXPECT_FALSE(transport_.Deliver(paths_, {.lid = kNearHost}));
  EXPECT_EQ(sa_->outstanding(), 0);
  EXPECT_EQ(env_.pending_timers(), 0);
  EXPECT_THAT(transport_.sent(), IsEmpty());
}

TEST_F(SaTest, AReportNamesItsIssuerAndIsRepeatedUntilItIsGivenUp) {
  ASSERT_EQ(Inform(AllTraps(), kFarHost), 0);
  sa_->Report(Trap(128, kNearSwitch));
  env_.RunUntilIdle();
  ASSERT_EQ(reports_.size(), 4);
  EXPECT_EQ(reports_[3].to, mad::Address{.lid = kFarHost});
  EXPECT_EQ(reports_[3].mad.payload<mad::Notice>(),
            Trap(128, kNearSwitch).Set(kNotice.issuer_gid, GidAt(kNearSwitch)));
  EXPECT_EQ(sa_->outstanding(), 0);
  EXPECT_THAT(env_.EventsOf<mad::Logged>().at(0).text, testing::HasSubstr("0103 did not answer"));
}

TEST_F(SaTest, AFilterChoosesItsTraps) {
  const auto with = [](const auto& field, auto value) { return AllTraps().Set(field, value); };
  const std::vector<std::pair<mad::InformInfo, std::vector<int>>> cases = {
      {AllTraps(), {128, 129, 64}},
      {with(kInformInfo.trap_number, 129), {129}},
      {with(kInformInfo.type, 3), {64}},
      {with(kInformInfo.producer_type, 2), {128, 129}},
      {with(kInformInfo.is_generic, 0), {}},
      {with(kInformInfo.gid, GidAt(kFarSwitch)), {129}},
      {with(kInformInfo.gid, GidAt(kFarHost)), {64}},
      {with(kInformInfo.lid_range_begin, kNearSwitch), {128}},
      {with(kInformInfo.lid_range_begin, kNearHost).Set(kInformInfo.lid_range_end, kFarSwitch),
       {128, 129}},
  };
  for (auto [filter, traps] : cases) {
    ASSERT_EQ(Inform(filter), 0);
    ASSERT_EQ(Inform(filter), 0);
    sa_->Report(Trap(128, kNearSwitch));
    sa_->Report(Trap(129, kFarSwitch));
    sa_->Report(Trap(UMAD_SM_BAD_MKEY_TRAP, kFarSwitch));
    sa_->Report(Trap(130, Lid(99)));
    sa_->OnPortJoined(GidAt(kFarHost));
    EXPECT_EQ(TakeTraps(), traps);
    ASSERT_EQ(Inform(filter.Set(kInformInfo.subscribe, 0)), 0);
    EXPECT_EQ(Inform(filter), kRequestInvalid);
  }
}

TEST_F(SaTest, ASenselessSubscriptionIsRefusedAndTheirNumberIsBounded) {
  EXPECT_EQ(Inform(AllTraps().Set(kInformInfo.subscribe, 2)), kRequestInvalid);
  EXPECT_EQ(Inform(AllTraps().Set(kInformInfo.gid, GidAt(Lid(99)))), kRequestInvalid);
  EXPECT_EQ(Inform(AllTraps().Set(kInformInfo.trap_number, 256)), kRequestInvalid);
  for (uint16_t type = 0; type < Subscriptions::kMaxPerPort; ++type) {
    ASSERT_EQ(Inform(AllTraps().Set(kInformInfo.type, type)), 0);
  }
  EXPECT_EQ(Inform(AllTraps()), kNoResources);
}

TEST_F(SaTest, NobodyHearsOfAPortInAnotherPartition) {
  IsolateFarHost();
  ASSERT_EQ(Inform(AllTraps(), kNearHost), 0);
  ASSERT_EQ(Inform(AllTraps(), kSmHost), 0);
  sa_->Report(Trap(144, kFarHost));
  sa_->OnPortLeft(GidAt(kFarHost));
  for (const test::SentMad& report : reports_) EXPECT_EQ(report.to.lid, kSmHost);
  EXPECT_THAT(TakeTraps(), ElementsAre(144, 65));
}

TEST_F(SaTest, AStormOfTrapsIsBoundedAndEndsWithItsSubscriber) {
  sa_->SetOptions({.sa = {.drop_event_subscriptions = true}});
  ASSERT_EQ(Inform(AllTraps(), kFarHost), 0);
  for (size_t i = 0; i < Reporter::kMaxWaiting + 100; ++i) sa_->Report(Trap(128, kNearSwitch));
  EXPECT_EQ(reports_.size(), Reporter::kWindow);
  EXPECT_EQ(sa_->outstanding(), Reporter::kWindow + Reporter::kMaxWaiting);
  sa_->OnPortLeft(GidAt(kFarHost));
  EXPECT_EQ(sa_->outstanding(), 0);
}

TEST_F(SaTest, EveryMutatedRequestGetsOneAnswer) {
  using mad::kMcMemberRecord;
  const auto member = Wanted<mad::McMemberRecord>{.components = 0x130c4}
                          .With(kMcMemberRecord.mgid, kBroadcastMgid)
                          .With(kMcMemberRecord.port_gid, GidAt(kNearHost))
                          .With(kMcMemberRecord.q_key, QKey(0x0b1b))
                          .With(kMcMemberRecord.p_key, kDefaultPKey)
                          .With(kMcMemberRecord.join_state, 1);
  const std::vector<mad::Mad> seeds = {paths_, member.As(Method::kSet), member.As(Method::kDelete),
                                       member.As(Method::kGetTable),
                                       mad::SaClient::MakeSaRequest(Method::kSet, AllTraps(), 0)};
  sim::Random random(3);
  std::set<uint16_t> statuses;
  for (int round = 0; round < 3000; ++round) {
    mad::Mad request = seeds[random.Below(seeds.size())];
    for (uint64_t flips = random.Below(6); flips > 0; --flips) {
      const uint64_t at = random.Between(48, 115);  // The component mask and the record.
      request.bytes[at] ^= 1U << random.Below(8);
    }
    const mad::Mad response = Ask(request, Lid(random.Between(1, 3)));
    ASSERT_TRUE(response.is_response());
    statuses.insert(response.status());
    TakeTraps();
  }
  EXPECT_THAT(statuses, testing::IsSupersetOf(
                            std::vector<uint16_t>{0, kRequestInvalid, kInsufficientComponents}));
  env_.RunUntilIdle();
  EXPECT_EQ(sa_->outstanding(), 0);
}

}  // namespace
}  // namespace weft::sm::sa
