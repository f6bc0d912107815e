// The QoS policy file: what it makes of paths, and what its reader says of mistakes.
#include <gmock/gmock.h>
#include <infiniband/verbs.h>

#include <set>
#include <string>

#include "absl/strings/str_cat.h"
#include "sim/random.h"
#include "sm/config/qos_policy_conf.h"
#include "tests/sm/sa/sa_fixture.h"
#include "tests/support/status.h"

namespace weft::sm::sa {
namespace {

using mad::kPathRecord;
using testing::HasSubstr;

class QosPolicyTest : public SaFixture {
 protected:
  using Path = Wanted<mad::PathRecord>;
  static constexpr int kNoPath = -1;

  absl::StatusOr<std::shared_ptr<const QosPolicy>> Parse(const std::string& text) {
    return ParseQosPolicy(TextFile::FromMemory("policy", text).value(), warnings_);
  }

  // The near and the far host share partition 2, which is named Disks.
  void Apply(const std::string& text) {
    Options options;
    options.partitions.push_back({.name = "Disks", .number = 2});
    options.qos.enabled = true;
    ASSERT_OK_AND_ASSIGN(options.qos.policy, Parse(text));
    sa_->SetOptions(options);
    Partitions partitions;
    for (const Lid host : {kNearHost, kFarHost}) {
      partitions.Assign(GidAt(host).guid, {kDefaultPKey, PKey(0x8002)});
    }
    sa_->SetPartitions(std::move(partitions));
  }

  static Path Between(Lid source = kNearHost, Lid destination = kFarHost) {
    return Path().With(kPathRecord.slid, source).With(kPathRecord.dlid, destination);
  }
  static Path ToService(uint64_t id) {
    return Between().With(kPathRecord.service_id, ServiceId(id));
  }
  int SlOf(const Path& wanted) {
    const std::vector<mad::PathRecord> paths = Table(wanted);
    return paths.empty() ? kNoPath : paths[0].Get(kPathRecord.sl);
  }

  // A policy that gives SL 1 to the paths that meet `criteria`; its group G holds `members`.
  static std::string WithRule(const std::string& criteria, const std::string& members = "",
                              const std::string& limits = "") {
    return absl::StrCat(
        "port-groups\nport-group\nname: G\n", members,
        "\nend-port-group\nend-port-groups\n"
        "qos-levels\nqos-level\nname: DEFAULT\nsl: 0\nend-qos-level\n"
        "qos-level\nname: Fast lane\nsl: 1\n",
        limits, "\nend-qos-level\nend-qos-levels\nqos-match-rules\nqos-match-rule\n", criteria,
        "\nqos-level-name: fast LANE\n", "end-qos-match-rule\nend-qos-match-rules\n");
  }

  std::vector<std::string> warnings_;
};

TEST_F(QosPolicyTest, TheShortFormKnowsEachProtocol) {
  Apply(R"(qos-ulps
    default                          : 9  # It counts last, wherever it stands.
    sdp, port-num 30000, 10-20       : 1
    SDP                              : 2
    rds                              : 3
    iser, port-num 900               : 4
    iser                             : 5
    any, service-id 0x6234           : 6
    ipoib, pkey 0x8002               : 7
    ipoib                            : 8
    srp, target-port-guid 0x101      : 10
    any, source-port-guid 0x103      : 11
    any, source-target-port-guid 0x102,
                                 0x104 : 12
  end-qos-ulps)");
  EXPECT_EQ(SlOf(ToService(0x1'0000 + 30000)), 1);
  EXPECT_EQ(SlOf(ToService(0x1'0000 + 20)), 1);
  EXPECT_EQ(SlOf(ToService(0x1'0000 + 21)), 2);
  EXPECT_EQ(SlOf(ToService(0x106'48ca)), 3);
  EXPECT_EQ(SlOf(ToService(0x106'0000 + 900)), 4);
  EXPECT_EQ(SlOf(ToService(0x106'0cbc)), 5);
  EXPECT_EQ(SlOf(ToService(0x6234)), 6);
  EXPECT_EQ(SlOf(Between().With(kPathRecord.p_key, PKey(0x0002))), 7);
  EXPECT_EQ(SlOf(Between().With(kPathRecord.p_key, kDefaultPKey)), 8);
  EXPECT_EQ(SlOf(Between()), 9);
  EXPECT_EQ(SlOf(Between(kNearHost, kSmHost)), 10);
  EXPECT_EQ(SlOf(Between(kFarHost, kNearHost)), 11);
  EXPECT_EQ(SlOf(Between(kNearHost, kNearSwitch)), 12);
}

TEST_F(QosPolicyTest, AGroupNamesItsPortsInEachWay) {
  NodeAt(kFarHost).description = "far, HCA-1";
  NodeAt(kFarSwitch).description = "leaf";
  const std::vector<std::pair<std::string, std::set<Lid>>> cases = {
      {"port-guid: 0x101, 0x105-0x104", {kSmHost, kNearSwitch, kFarSwitch}},
      {"port-guid: 0x103-0xffffffffffffffff", {kFarHost, kNearSwitch, kFarSwitch}},
      {"port-name: \"far, HCA-1/P1\", leaf/p3", {kFarHost, kFarSwitch}},
      {"port-name: \"far, HCA-1/P2\"", {}},
      {"partition: Disks, Tapes", {kNearHost, kFarHost}},
      {"pkey: 0x8002", {kNearHost, kFarHost}},
      {"node-type: switch, SELF", {kSmHost, kNearSwitch, kFarSwitch}},
      {"node-type: CA", {kSmHost, kNearHost, kFarHost}},
      {"node-type: ALL", {kSmHost, kNearHost, kFarHost, kNearSwitch, kFarSwitch}},
  };
  for (const auto& [members, expected] : cases) {
    Apply(WithRule("destination: g", members));
    std::set<Lid> matched;
    for (const mad::PathRecord& path : Table(Path().With(kPathRecord.slid, kNearHost))) {
      if (path.Get(kPathRecord.sl) == 1) matched.insert(path.Get(kPathRecord.dlid));
    }
    EXPECT_EQ(matched, expected) << members;
  }
}

TEST_F(QosPolicyTest, ARuleNeedsAllItsCriteriaAndComesBeforeTheShortForm) {
  Apply("qos-ulps\nany, service-id 5 : 2\ndefault : 3\nend-qos-ulps\n" +
        WithRule("source: G\nqos-class: 0, 7-9\nservice-id: 5", "port-guid: 0x102"));
  const Path all = ToService(5).With(kPathRecord.qos_class, 0);
  EXPECT_EQ(SlOf(all), 1);
  EXPECT_EQ(SlOf(all.Without(kPathRecord.qos_class)), 2);
  EXPECT_EQ(SlOf(all.With(kPathRecord.qos_class, 6)), 2);
  EXPECT_EQ(SlOf(all.With(kPathRecord.slid, kSmHost)), 2);
  EXPECT_EQ(SlOf(all.Without(kPathRecord.service_id)), 0);
}

TEST_F(QosPolicyTest, ALevelLimitsItsPaths) {
  Apply(WithRule("service-id: 5", "", "mtu-limit: 3\nrate-limit: 3\npacket-life: 8\npkey: 2"));
  const mad::PathRecord path = Table(ToService(5)).at(0);
  EXPECT_EQ(path.Get(kPathRecord.mtu), IBV_MTU_1024);
  EXPECT_EQ(path.Get(kPathRecord.rate), IBV_RATE_10_GBPS);
  EXPECT_EQ(path.Get(kPathRecord.packet_life_time), 8);
  EXPECT_EQ(path.Get(kPathRecord.p_key), PKey(0x8002));
  EXPECT_EQ(SlOf(ToService(5).With(kPathRecord.sl, 2)), kNoPath);
  EXPECT_EQ(SlOf(ToService(5).With(kPathRecord.p_key, kDefaultPKey)), kNoPath);
  EXPECT_EQ(SlOf(ToService(5).With(kPathRecord.dlid, kSmHost)), kNoPath);
}

TEST_F(QosPolicyTest, AMistakeIsNamedWithItsLine) {
  const std::vector<std::pair<std::string, const char*>> cases = {
      {"", "policy:1: a policy needs a qos-level named DEFAULT"},
      {"qos-ulps\ndefault : 0\n", "policy:1: this lacks its 'end-qos-ulps'"},
      {"qos-ulps\ndefault : 16\nend-qos-ulps", "policy:2: 'default' takes a number from 0 to 15"},
      {"qos-ulps\nsdp, port-num 65536 : 1\nend-qos-ulps", "policy:2: 'port-num' takes"},
      {"qos-ulps\nsrp : 1\nend-qos-ulps", "policy:2: 'srp' is none of"},
      {"qos-ulps\nany, pkey 1,", "policy:2: the file ends after a comma"},
      {"qos TRUE", "policy:1: expected 'port-groups' or 'qos-levels'"},
      {"qos-levels\nqos-level\nname: A\nend-qos-level\nend-qos-levels",
       "2: this block lacks its 'sl"},
      {WithRule("source: H"), "no port-group is named 'H'"},
      {WithRule("service_id: 1"), "did you mean 'service-id'?"},
      {WithRule("pkey:"), "'pkey' lacks its value"},
      {WithRule("", "port-name: far"), "policy:4: 'far' is no port name"},
      {WithRule("", "node-type: HCA"), "policy:4: 'HCA' is not CA"},
      {WithRule("", "", "sl: 2"), "this block has a 'sl' already"},
      {WithRule("", "", "mtu-limit: 2048"), "'mtu-limit' takes a number from 1 to 5"},
      {WithRule("", "", "rate-limit: 40"), "'rate-limit' takes a rate's code"},
  };
  for (const auto& [text, message] : cases) {
    EXPECT_THAT(Parse(text), test::FailsWith(absl::StatusCode::kInvalidArgument, message)) << text;
  }
}

TEST_F(QosPolicyTest, WhatHasNoEffectGetsAWarning) {
  Apply(WithRule("", "", "path-bits: 2-4") +
        "qos-setup\nvlarb-tables\nvlarb-scope\ngroup: G\nend-vlarb-scope\nend-vlarb-tables\n"
        "end-qos-setup");
  EXPECT_THAT(warnings_, testing::ElementsAre(HasSubstr("path-bits"), HasSubstr("qos-setup")));
}

TEST(NumberSet, HoldsWhatWasAdded) {
  sim::Random random(5);
  for (int round = 0; round < 200; ++round) {
    NumberSet set;
    std::set<uint64_t> model;
    for (int ranges = 0; ranges < 6; ++ranges) {
      const uint64_t first = random.Below(40);
      const uint64_t last = first + random.Below(12);
      set.Add(first, last);
      for (uint64_t number = first; number <= last; ++number) model.insert(number);
    }
    for (uint64_t n = 0; n < 55; ++n) ASSERT_EQ(set.Contains(n), model.contains(n));
  }
}

}  // namespace
}  // namespace weft::sm::sa
