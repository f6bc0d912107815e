// The records of the subnet, of services and of subscriptions.
#include "mad/wire/subnet_records.h"

#include <gmock/gmock.h>

#include "absl/strings/str_split.h"
#include "mad/match.h"
#include "sim/random.h"
#include "tests/sm/sa/sa_fixture.h"

namespace weft::sm::sa {
namespace {

using mad::kServiceRecord;
using mad::Method;
using mad::ServiceRecord;
using testing::ElementsAre;
using testing::IsEmpty;

class SaRecordsTest : public SaFixture {
 protected:
  // A GetTable of the record that `text` begins with, for the FIELD=VALUE pairs after it.
  static mad::Mad TableQuery(absl::string_view text) {
    const std::vector<std::string> words = absl::StrSplit(text, absl::ByAnyChar(" ="));
    const mad::MadType type = mad::MadType::Parse("SubnAdmGetTable." + words[0]).value();
    mad::Mad request = type.Blank().value_or(mad::Mad());
    for (size_t i = 1; i < words.size(); i += 2) {
      const mad::FieldSpec field = type.FindField(words[i]).value();
      mad::FieldValue::Parse(field, words[i + 1]).value().WriteTo(request);
      request.Set(mad::kSa.component_mask, request.Get(mad::kSa.component_mask) | field.component);
    }
    return request;
  }

  size_t Count(absl::string_view query) {
    const mad::Message table = Fetch(TableQuery(query));
    const size_t stride = size_t{table.mad.Get(mad::kSa.attribute_offset)} * 8;
    return stride == 0 ? 0 : table.rmpp_data.size() / stride;
  }

  uint16_t StatusOfGet(absl::string_view query) {
    return Ask(TableQuery(query).Set(mad::kHeader.method, Method::kGet)).status();
  }

  const Wanted<ServiceRecord> service_ = Wanted<ServiceRecord>()
                                             .With(kServiceRecord.service_id, ServiceId(0x51))
                                             .With(kServiceRecord.service_gid, GidAt(kNearHost));
};

TEST_F(SaRecordsTest, ComponentsChooseRecords) {
  NodeAt(kFarHost).description = "far";
  NodeAt(kFarHost).info.Set(mad::kNodeInfo.partition_cap, 64);
  Port& far = NodeAt(kFarHost).ports[1];
  far.info.Set(mad::kPortInfo.capability_mask, 0x0a).Set(mad::kPortInfo.m_key, MKey(7));
  far.p_keys = {kDefaultPKey, PKey(0x8002)};
  far.vl_arbitration_high = {1, 64};
  NodeAt(kFarSwitch).ports[1].sl_to_vl.emplace().bytes[0] = 0x01;
  NodeAt(kFarSwitch).multicast_table[1].bytes[1] = 2;
  subnet_.set_sms({{subnet_.sm_port(), mad::SmInfo().Set(mad::kSmInfo.sm_key, 5)}});
  ASSERT_EQ(Inform(AllTraps().Set(mad::kInformInfo.trap_number, 64)), 0);
  ASSERT_EQ(Inform(AllTraps(), kFarHost), 0);

  const std::vector<std::pair<const char*, size_t>> cases = {
      {"NodeRecord", 5},
      {"NodeRecord node_type=2", 2},
      {"NodeRecord lid=3 port_guid=0x103 node_string=hex:666172", 1},
      {"NodeRecord lid=0", 0},
      {"PortInfoRecord", 13},
      {"PortInfoRecord endport_lid=4", 5},
      {"PortInfoRecord port_num=3 link_speed_active=2", 2},
      {"PortInfoRecord capability_mask=2", 0},
      {"PortInfoRecord capability_mask=2 mad.attribute_modifier=0x80000000", 1},
      {"PortInfoRecord m_key=7", 0},
      {"PortInfoRecord m_key=7 sa.sm_key=1", 1},
      {"SwitchInfoRecord", 2},
      {"SwitchInfoRecord lid=2", 0},
      {"LinkRecord", 8},
      {"LinkRecord from_lid=4", 3},
      {"LinkRecord to_lid=5 from_port=3 to_port=3", 1},
      {"LinkRecord to_lid=99", 0},
      {"LinearForwardingTableRecord", 2},
      {"LinearForwardingTableRecord block_num=1", 0},
      {"MulticastForwardingTableRecord", 2},
      {"MulticastForwardingTableRecord lid=5 block_num=1 port_mask_block=hex:0002", 1},
      {"SLtoVLMappingTableRecord", 53},
      {"SLtoVLMappingTableRecord lid=5 output_port_num=1 sl_to_vl=hex:01", 5},
      {"VLArbitrationTableRecord", 13 * 4},
      {"VLArbitrationTableRecord block_num=3 vl_weight_pairs=hex:0140", 1},
      {"P_KeyTableRecord sa.sm_key=1", 2},
      {"P_KeyTableRecord sa.sm_key=1 lid=3 block_num=0 p_key_block=hex:ffff8002", 1},
      {"GUIDInfoRecord", 5},
      {"GUIDInfoRecord guid0=0x104", 1},
      {"SMInfoRecord lid=1 sm_key=0", 1},
      {"SMInfoRecord sm_key=5", 0},
      {"SMInfoRecord sm_key=5 sa.sm_key=1", 1},
      {"InformInfoRecord", 2},
      {"InformInfoRecord subscriber_gid=fe80::102 trap_number=64 qpn=0", 1},
      {"InformInfoRecord qpn=1 sa.sm_key=1", 2},
  };
  for (const auto& [query, count] : cases) EXPECT_EQ(Count(query), count) << query;
}

TEST_F(SaRecordsTest, AGetNeedsExactlyOneRecord) {
  EXPECT_EQ(StatusOfGet("NodeRecord lid=2"), 0);
  EXPECT_EQ(StatusOfGet("NodeRecord lid=99"), kNoRecords);
  EXPECT_EQ(StatusOfGet("NodeRecord"), kTooManyRecords);
  EXPECT_EQ(StatusOfGet("P_KeyTableRecord lid=2"), kRequestInvalid);
}

TEST_F(SaRecordsTest, APortInAnotherPartitionIsInNoRecord) {
  ASSERT_EQ(Inform(AllTraps(), kFarHost), 0);
  IsolateFarHost();
  for (const char* query : {"NodeRecord lid=3", "PortInfoRecord endport_lid=3",
                            "LinkRecord from_lid=3", "LinkRecord to_lid=3", "GUIDInfoRecord lid=3",
                            "SLtoVLMappingTableRecord lid=3", "InformInfoRecord"}) {
    EXPECT_EQ(Count(query), 0) << query;
  }
  EXPECT_EQ(Count("NodeRecord"), 4);
}

TEST_F(SaRecordsTest, AnLmcGivesAPathForEachPairOfLids) {
  using mad::kPathRecord;
  for (const auto& [host, lid] : {std::pair(kNearHost, 8), std::pair(kFarHost, 10)}) {
    for (const Lid at : {kNearSwitch, kFarSwitch}) {
      std::vector<PortNumber>& table = NodeAt(at).forwarding_table;
      table.resize(12, mad::kNoRoute);
      table[lid] = table[lid + 1] = table[host.value()];
    }
    subnet_.AssignLid(subnet_.FindLid(host).value_or(PortRef()), Lid(lid), 1);
  }
  NodeAt(kNearSwitch).service_levels = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 2};
  const auto both = Wanted<mad::PathRecord>()
                        .With(kPathRecord.sgid, GidAt(kNearHost))
                        .With(kPathRecord.dgid, GidAt(kFarHost));
  using Path = std::array<int, 4>;
  const auto paths = [&](const Wanted<mad::PathRecord>& wanted) {
    std::vector<Path> found;
    for (const mad::PathRecord& path : Table(wanted)) {
      found.push_back({path.Get(kPathRecord.slid).value(), path.Get(kPathRecord.dlid).value(),
                       path.Get(kPathRecord.sl), path.Get(kPathRecord.preference)});
    }
    return found;
  };
  EXPECT_THAT(paths(both), ElementsAre(Path{8, 10, 1, 0}, Path{9, 11, 2, 0}, Path{8, 11, 2, 2},
                                       Path{9, 10, 1, 2}));
  EXPECT_THAT(paths(both.With(kPathRecord.numb_path, 2)), testing::SizeIs(2));
  EXPECT_THAT(paths(both.With(kPathRecord.dlid, Lid(11)).With(kPathRecord.slid, Lid(8))),
              ElementsAre(Path{8, 11, 2, 0}));
  EXPECT_THAT(paths(both.With(kPathRecord.sl, 0)), IsEmpty());
  EXPECT_EQ(Count("NodeRecord lid=11"), 1);
}

TEST_F(SaRecordsTest, AMultiPathQueryCoversEachPair) {
  using mad::kMultiPathRecord;
  const auto between = [](uint8_t sources, const std::vector<Lid>& ends) {
    std::vector<uint8_t> gids(ends.size() * sizeof(Gid));
    for (size_t i = 0; i < ends.size(); ++i) mad::WriteGid(&gids[i * sizeof(Gid)], GidAt(ends[i]));
    return Wanted<mad::MultiPathRecord>()
        .With(kMultiPathRecord.sgid_count, sources)
        .With(kMultiPathRecord.dgid_count, ends.size() - sources)
        .With(kMultiPathRecord.gids, gids);
  };
  const auto count = [&](const Wanted<mad::MultiPathRecord>& wanted) {
    return Fetch(wanted.As(Method::kGetMulti)).rmpp_data.size() / mad::PathRecord::kSize;
  };
  const auto four = between(2, {kSmHost, kNearHost, kFarHost, kNearSwitch});
  EXPECT_EQ(count(four), 4);
  EXPECT_EQ(count(four.With(kMultiPathRecord.numb_path, 3)), 3);
  EXPECT_EQ(count(four.With(kMultiPathRecord.mtu_selector, 2).With(kMultiPathRecord.mtu, 5)), 2);
  EXPECT_EQ(Ask(between(1, {kSmHost, Lid(99)}).As(Method::kGetMulti)).status(), 0x0500);
  EXPECT_EQ(Ask(four.With(kMultiPathRecord.dgid_count, 10).As(Method::kGetMulti)).status(),
            kRequestInvalid);
}

TEST_F(SaRecordsTest, APathAvoidsAnSlThatIsDroppedOnTheWay) {
  NodeAt(kFarSwitch).ports[1].sl_to_vl.emplace().bytes[0] = 0xf0;
  EXPECT_EQ(Count("PathRecord slid=2 dlid=3 sl=0"), 0);
  const auto wanted = Wanted<mad::PathRecord>()
                          .With(mad::kPathRecord.slid, kNearHost)
                          .With(mad::kPathRecord.dlid, kFarHost);
  EXPECT_EQ(Table(wanted).at(0).Get(mad::kPathRecord.sl), 1);
}

TEST_F(SaRecordsTest, AServiceLastsUntilItsLeaseEnds) {
  const auto leased = service_.With(kServiceRecord.service_lease, 5);
  ASSERT_EQ(Ask(leased.As(Method::kSet)).status(), 0);
  env_.Advance(std::chrono::seconds(4));
  EXPECT_EQ(Table(service_).at(0).Get(kServiceRecord.service_lease), 1);
  ASSERT_EQ(Ask(leased.As(Method::kSet)).status(), 0);
  env_.Advance(std::chrono::seconds(5) - Duration(1));
  EXPECT_EQ(Count("ServiceRecord"), 1);
  env_.Advance(Duration(1));
  EXPECT_EQ(Count("ServiceRecord"), 0);
  EXPECT_EQ(Ask(service_.As(Method::kDelete)).status(), kNoRecords);
}

TEST_F(SaRecordsTest, AServiceKeepsItsKeyAndGoesWithItsPort) {
  sa_->SetOptions({.sa = {.drop_event_subscriptions = true}});
  Wanted<ServiceRecord> keyed = service_.With(kServiceRecord.service_key, {1, 2, 3});
  keyed.record.bytes.back() = 9;
  ASSERT_EQ(Ask(keyed.As(Method::kSet)).status(), 0);
  EXPECT_EQ(Table(service_).at(0).Get(kServiceRecord.service_key)[0], 0);
  EXPECT_EQ(Table(service_, 1).at(0).Get(kServiceRecord.service_key)[0], 1);
  EXPECT_EQ(Count("ServiceRecord service_data64_2=9 service_p_key=0xffff"), 1);
  EXPECT_EQ(Count("ServiceRecord service_data64_1=9"), 0);
  sa_->OnPortLeft(GidAt(kNearHost));
  EXPECT_EQ(Count("ServiceRecord"), 0);
}

TEST_F(SaRecordsTest, AServiceStaysInItsPartition) {
  IsolateFarHost();
  const auto hidden = service_.With(kServiceRecord.service_gid, GidAt(kFarHost))
                          .With(kServiceRecord.service_p_key, PKey(0x8002));
  EXPECT_EQ(Ask(hidden.As(Method::kSet)).status(), kRequestInvalid);
  EXPECT_EQ(Ask(hidden.Without(kServiceRecord.service_id).As(Method::kSet), kFarHost).status(),
            kInsufficientComponents);
  EXPECT_EQ(Ask(hidden.As(Method::kSet), kFarHost).status(), 0);
  EXPECT_EQ(Count("ServiceRecord"), 0);
  EXPECT_EQ(Ask(hidden.As(Method::kDelete)).status(), kRequestInvalid);
  EXPECT_EQ(Ask(hidden.As(Method::kDelete), kSmHost).status(), 0);
}

TEST_F(SaRecordsTest, AnyBytesGetOneAnswer) {
  sim::Random random(4);
  for (const mad::RecordLayout& layout : mad::SubnetRecordLayouts()) {
    for (const Method method : {Method::kGet, Method::kSet, Method::kDelete, Method::kGetMulti}) {
      for (int round = 0; round < 30; ++round) {
        mad::Mad request = mad::MakeMad(mad::MgmtClass::kSubnAdm, method, layout.id);
        for (size_t i = 48; i < mad::Mad::kSize; ++i) request.bytes[i] = random.Below(6);
        EXPECT_TRUE(Ask(request.Set(mad::kSa.sm_key, round % 2)).is_response());
      }
    }
  }
}

}  // namespace
}  // namespace weft::sm::sa
