#include <endian.h>
#include <gmock/gmock.h>
#include <infiniband/sa.h>

#include <bit>

#include "tests/sm/sa/sa_fixture.h"

namespace weft::sm::sa {
namespace {

using mad::kPathRecord;
using mad::Method;
using mad::PathRecord;

class SaPathTest : public SaFixture {
 protected:
  static Wanted<PathRecord> Between(Lid source, Lid destination) {
    return Wanted<PathRecord>()
        .With(kPathRecord.sgid, GidAt(source))
        .With(kPathRecord.dgid, GidAt(destination));
  }

  uint16_t StatusOf(const Wanted<PathRecord>& wanted, Lid from = kNearHost) {
    return Ask(wanted.As(Method::kGet), from).status();
  }

  PathRecord Get(const Wanted<PathRecord>& wanted, Lid from = kNearHost) {
    const mad::Mad response = Ask(wanted.As(Method::kGet), from);
    EXPECT_EQ(response.status(), 0);
    return response.payload<PathRecord>();
  }

  const Wanted<PathRecord> far_ = Between(kNearHost, kFarHost);
};

TEST_F(SaPathTest, RdmaCoreReadsTheBottleneckOfThePath) {
  const auto path = std::bit_cast<ibv_path_record>(
      Get(far_.With(kPathRecord.service_id, ServiceId(0x51)).With(kPathRecord.numb_path, 1)).bytes);
  EXPECT_EQ(be64toh(path.service_id), 0x51);
  EXPECT_EQ(be64toh(path.dgid.global.interface_id), 0x103);
  EXPECT_EQ(be16toh(path.slid), 2);
  EXPECT_EQ(be16toh(path.dlid), 3);
  EXPECT_EQ(be16toh(path.pkey), 0xffff);
  EXPECT_EQ(path.reversible_numpath, IBV_PATH_RECORD_REVERSIBLE);
  EXPECT_EQ(path.mtu, 0x80 | IBV_MTU_2048);
  EXPECT_EQ(path.rate, 0x80 | IBV_RATE_20_GBPS);
  EXPECT_EQ(path.packetlifetime, 0x80 | 18);
}

TEST_F(SaPathTest, LidsFindWhatGidsFind) {
  const auto by_lid =
      Wanted<PathRecord>().With(kPathRecord.slid, kNearHost).With(kPathRecord.dlid, kFarHost);
  EXPECT_EQ(Get(by_lid), Get(far_));
  EXPECT_EQ(Get(Between(kNearHost, kSmHost)).Get(kPathRecord.rate), IBV_RATE_40_GBPS);
  EXPECT_EQ(Get(Between(kNearHost, kNearHost)).Get(kPathRecord.packet_life_time), 0);
}

TEST_F(SaPathTest, WildcardsCoverSwitchesToo) {
  EXPECT_EQ(Table(Wanted<PathRecord>()).size(), 25);
  EXPECT_EQ(Table(far_.Without(kPathRecord.dgid)).size(), 5);
  EXPECT_THAT(Table(far_), testing::ElementsAre(Get(far_)));
  EXPECT_THAT(Table(Between(kNearHost, Lid(99))), testing::IsEmpty());
  EXPECT_THAT(Table(far_.With(kPathRecord.numb_path, 0)), testing::IsEmpty());
}

TEST_F(SaPathTest, SelectorsGoByTheRateAndNotByItsCode) {
  struct Case {
    uint8_t selector;
    uint8_t asked;
    std::optional<uint8_t> given;
  };
  for (const Case& c : std::vector<Case>{{0, IBV_RATE_14_GBPS, IBV_RATE_20_GBPS},
                                         {0, IBV_RATE_20_GBPS, std::nullopt},
                                         {1, IBV_RATE_30_GBPS, IBV_RATE_20_GBPS},
                                         {1, IBV_RATE_10_GBPS, IBV_RATE_5_GBPS},
                                         {1, IBV_RATE_2_5_GBPS, std::nullopt},
                                         {2, IBV_RATE_10_GBPS, IBV_RATE_10_GBPS},
                                         {2, IBV_RATE_30_GBPS, std::nullopt},
                                         {3, 0, IBV_RATE_20_GBPS}}) {
    const std::vector<PathRecord> paths =
        Table(far_.With(kPathRecord.rate_selector, c.selector).With(kPathRecord.rate, c.asked));
    const auto given = paths.empty() ? std::nullopt : std::optional(paths[0].Get(kPathRecord.rate));
    EXPECT_EQ(given, c.given) << int{c.selector} << " " << int{c.asked};
  }
}

TEST_F(SaPathTest, EachImpossibleQueryHasItsStatus) {
  const auto exact_mtu = far_.With(kPathRecord.mtu_selector, 2);
  EXPECT_EQ(StatusOf(exact_mtu.With(kPathRecord.mtu, IBV_MTU_4096)), kNoRecords);
  EXPECT_EQ(StatusOf(exact_mtu.With(kPathRecord.mtu, 9)), kRequestInvalid);
  EXPECT_EQ(StatusOf(Between(kNearHost, Lid(99))), kNoRecords);
  EXPECT_EQ(StatusOf(far_.With(kPathRecord.dgid, {0xfec0, GidAt(kFarHost).guid})), kNoRecords);
  EXPECT_EQ(StatusOf(far_.With(kPathRecord.dlid, kSmHost)), kRequestInvalid);
  EXPECT_EQ(StatusOf(far_.With(kPathRecord.p_key, PKey(0x8005))), kNoRecords);
  EXPECT_EQ(StatusOf({far_.record, far_.components | 1}), kInsufficientComponents);
}

TEST_F(SaPathTest, TablesThatLeadNowhereGiveNoRecord) {
  // Back the way it came, to the switch itself, an empty port, no port, and no route.
  for (const PortNumber exit : {3, 0, 2, 5, 255}) {
    NodeAt(kFarSwitch).forwarding_table[kFarHost.value()] = exit;
    EXPECT_EQ(StatusOf(far_), kNoRecords) << int{exit};
  }
  NodeAt(kFarSwitch).forwarding_table[kFarHost.value()] = 1;
  EXPECT_EQ(StatusOf(far_), 0);
  NodeAt(kNearSwitch).forwarding_table[kFarHost.value()] = 1;  // To another host.
  EXPECT_EQ(StatusOf(far_), kNoRecords);
}

TEST_F(SaPathTest, APathWithNoWayBackIsNotReversible) {
  NodeAt(kFarSwitch).forwarding_table[kNearHost.value()] = mad::kNoRoute;
  EXPECT_FALSE(Get(far_).Get(kPathRecord.reversible));
  EXPECT_EQ(StatusOf(far_.With(kPathRecord.reversible, true)), kNoRecords);
}

TEST_F(SaPathTest, PartitionsLimitPathsAndWhoMayAskForThem) {
  IsolateFarHost();
  EXPECT_EQ(StatusOf(far_, kSmHost), kNoRecords);
  EXPECT_EQ(Get(Between(kSmHost, kFarHost), kSmHost).Get(kPathRecord.p_key), PKey(0x8002));
  EXPECT_EQ(StatusOf(Between(kSmHost, kFarHost), kNearHost), kNoRecords);
}

TEST_F(SaPathTest, AGroupIsADestinationForItsMembers) {
  using mad::kMcMemberRecord;
  EXPECT_EQ(StatusOf(far_.With(kPathRecord.dgid, kBroadcastMgid)), kNoRecords);
  const auto member = Wanted<mad::McMemberRecord>()
                          .With(kMcMemberRecord.mgid, kBroadcastMgid)
                          .With(kMcMemberRecord.port_gid, GidAt(kNearHost))
                          .With(kMcMemberRecord.join_state, 1);
  ASSERT_EQ(Ask(member.As(mad::Method::kSet)).status(), 0);
  const PathRecord path = Get(far_.With(kPathRecord.dgid, kBroadcastMgid));
  EXPECT_EQ(path.Get(kPathRecord.dlid), kFirstMulticastLid);
  EXPECT_EQ(path.Get(kPathRecord.rate), IBV_RATE_10_GBPS);
  EXPECT_EQ(StatusOf(far_.With(kPathRecord.dgid, {kBroadcastMgid.prefix, Guid(1)})), kNoRecords);
}

}  // namespace
}  // namespace weft::sm::sa
