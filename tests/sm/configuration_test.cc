// OpenSM's files, and what the ports hold when an SM has been given them.
#include "absl/strings/str_cat.h"
#include "fabric/topology/load.h"
#include "mad/support/status_macros.h"
#include "sm/config/named_files.h"
#include "sm/config/opensm_conf.h"
#include "sm/config/partitions_conf.h"
#include "sm/plan/partition_map.h"
#include "tests/sm/testbed.h"
#include "tests/support/files.h"
#include "tests/support/status.h"

namespace weft::sm {
namespace {

using std::chrono_literals::operator""s;
using mad::kMcMemberRecord;
using mad::kPortInfo;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

class ConfigurationTest : public testing::Test {
 protected:
  absl::StatusOr<std::vector<Partition>> Partitions(const std::string& text) {
    return ParsePartitionsConf(*TextFile::FromMemory("p.conf", text), warnings_);
  }
  absl::Status Configure(const std::string& text) {
    Configuration configuration;
    FileReader files;
    WEFT_RETURN_IF_ERROR(ParseOpenSmConf(*TextFile::FromMemory("o.conf", text), configuration));
    SettleOptions(configuration);
    WEFT_RETURN_IF_ERROR(ReadNamedFiles(files, configuration));
    options_ = configuration.options;
    warnings_ = configuration.warnings;
    return absl::OkStatus();
  }
  static std::vector<uint16_t> KeysOf(const fabric::Port& port) {
    std::vector<uint16_t> keys;
    for (const PKey key : port.p_keys()) keys.push_back(key.value());
    while (!keys.empty() && keys.back() == 0) keys.pop_back();
    return keys;
  }

  Options options_;
  std::vector<std::string> warnings_;
};

TEST_F(ConfigurationTest, RulesMergeAndTheLastMentionOfAPortCounts) {
  options_.allow_both_p_keys = true;
  ASSERT_OK_AND_ASSIGN(options_.partitions,
                       Partitions("Auto : ALL_SWITCHES=f ; # takes the first key that is free\n"
                                  "A = 0x8001 , defmember=full :\n  ALL_CAS,\n"
                                  "  0x0002c90300000009 = limi ;;\n"
                                  "Again=1 : defmember=both : 0x0002C9030000000D;\n"
                                  "First=0x30,indx0 : SELF;\n"));
  EXPECT_THAT(warnings_, testing::IsEmpty());
  Testbed bed("star:hosts=3");
  bed.Start("host0", options_);
  bed.Run(1s);
  EXPECT_TRUE(bed.IsUp("host0"));
  EXPECT_THAT(KeysOf(bed.PortOf("switch0")), ElementsAre(0x7fff, 0x8002));
  EXPECT_THAT(KeysOf(bed.PortOf("host0")), ElementsAre(0x30, 0xffff, 0x8001));
  EXPECT_THAT(KeysOf(bed.PortOf("host1")), ElementsAre(0x7fff, 1));
  EXPECT_THAT(KeysOf(bed.PortOf("host2")), ElementsAre(0x7fff, 0x8001, 1));
  const fabric::Port& guard = bed.fabric().port({bed.Id("switch0"), 2});
  EXPECT_THAT(KeysOf(guard), ElementsAre(0x7fff, 1));
  EXPECT_TRUE(guard.info.Get(kPortInfo.partition_enforcement_inbound));
}

TEST_F(ConfigurationTest, GroupsTakeTheirPartitionsKeyAndOneForEachScope) {
  ASSERT_OK_AND_ASSIGN(
      options_.partitions,
      Partitions("Lab=5,ipoib,mtu=5,scope=2,scope=5:\n mgid=ff12:601b::16,sl=1\n"
                 " mgid=ff12::1,Q_Key=0xBEEF\n mgid=ff12:401b::2,mtu=1\n ALL=full"));
  std::vector<std::string> groups;
  for (const mad::McMemberRecord& group : WellKnownGroups(options_.partitions)) {
    groups.push_back(absl::StrCat(FormatGid(group.Get(kMcMemberRecord.mgid)), " mtu ",
                                  +group.Get(kMcMemberRecord.mtu), " sl ",
                                  +group.Get(kMcMemberRecord.sl), " ",
                                  absl::Hex(group.Get(kMcMemberRecord.q_key).value())));
  }
  EXPECT_THAT(groups,
              ElementsAre("ff12:401b:8005::ffff:ffff mtu 5 sl 0 b1b",
                          "ff15:401b:8005::ffff:ffff mtu 5 sl 0 b1b",
                          "ff12:601b:8005::16 mtu 5 sl 1 b1b", "ff15:601b:8005::16 mtu 5 sl 1 b1b",
                          "ff12::1 mtu 5 sl 0 beef", "ff15::1 mtu 5 sl 0 beef"));
  EXPECT_THAT(warnings_, ElementsAre("p.conf:1: this rule lacks its ';'",
                                     HasSubstr("p.conf:4: this IP group")));
}

TEST_F(ConfigurationTest, NoSpellingGrantsMoreThanItDoesInOpenSm) {
  ASSERT_OK_AND_ASSIGN(options_.partitions,
                       Partitions("A=1 : ALL=FULL;\nB=2, defmember=Full : ALL;\n"
                                  "C=3, DEFMEMBER=full : ALL;\nD=4, defmember=full : ALL, NONE;"));
  EXPECT_THAT(warnings_,
              ElementsAre(HasSubstr("p.conf:1: 'FULL' is not full, limited or both in"),
                          HasSubstr("p.conf:2: 'Full'"), HasSubstr("p.conf:3: the unk")));
  Testbed bed("star:hosts=2");
  bed.Start("host0", options_);
  bed.Run(1s);
  EXPECT_THAT(KeysOf(bed.PortOf("host1")), ElementsAre(0x7fff, 1, 2, 3, 0x8004));
}

TEST_F(ConfigurationTest, Indx0IsForTheMembersOfItsOwnRule) {
  ASSERT_OK_AND_ASSIGN(options_.partitions, Partitions("A=1, indx0 : 0x0002c90300000009;\n"
                                                       "A=1 : 0x0002c9030000000d;"));
  Testbed bed("star:hosts=3");
  bed.Start("host0", options_);
  bed.Run(1s);
  EXPECT_THAT(KeysOf(bed.PortOf("host1")), ElementsAre(1, 0x7fff));
  EXPECT_THAT(KeysOf(bed.PortOf("host2")), ElementsAre(0x7fff, 1));
}

TEST_F(ConfigurationTest, APartitionsSlIsThatOfItsPathsAndGroups) {
  ASSERT_OK_AND_ASSIGN(const std::vector<Partition> partitions,
                       Partitions("A=1, ipoib, sl=2 :\n mgid=ff12::7,scope=5\n ALL=full;"));
  ASSERT_EQ(partitions.size(), 2);
  EXPECT_EQ(partitions[1].sl, 2);
  ASSERT_EQ(partitions[1].groups.size(), 2);
  EXPECT_EQ(partitions[1].groups[0].Get(kMcMemberRecord.sl), 2);
  EXPECT_EQ(partitions[1].groups[0].Get(kMcMemberRecord.hop_limit), 0);
  EXPECT_EQ(partitions[1].groups[1].Get(kMcMemberRecord.sl), 2);
  EXPECT_EQ(partitions[1].groups[1].Get(kMcMemberRecord.hop_limit), 255);
}

TEST_F(ConfigurationTest, AMistakeNamesItsLine) {
  const auto fails_with = [](const char* text) {
    return test::FailsWith(absl::StatusCode::kInvalidArgument, text);
  };
  EXPECT_THAT(Partitions("A=1 : ALL\nB=2 : ALL;"), fails_with("p.conf:2: a rule has one ':'"));
  EXPECT_THAT(Partitions("\nA=0x10000 : ALL;"), fails_with("p.conf:2: 'A' takes a number"));
  EXPECT_THAT(Partitions("A=1 :\nALL_CA;"), fails_with("did you mean 'ALL_CAS'"));
  EXPECT_THAT(Partitions("A=1 ALL;"), fails_with("p.conf:1: expected a rule"));
  EXPECT_THAT(Partitions("A=1: mgid=fe80::1;"), fails_with("no multicast GID"));
  EXPECT_THAT(Configure("sm_priority 3\nlmc 8"), fails_with("o.conf:2: lmc takes 0 to 7"));
  EXPECT_THAT(Configure("qos yes"), fails_with("takes TRUE or FALSE"));
  EXPECT_THAT(Configure("qos_vlarb_low 0:1,15:1"), fails_with("VL:WEIGHT"));
  EXPECT_THAT(Configure("partition_config_file none.conf"), fails_with("none.conf"));
  EXPECT_THAT(Configure("force_link_speed 9"), fails_with("takes 0 to 7, or 15 for all"));
  EXPECT_THAT(Configure("part_enforce OFF"), fails_with("takes both or in or out or off"));
  EXPECT_THAT(Configure("no_partition_enforcement true"), fails_with("takes TRUE or FALSE"));
}

TEST(PKeyLayoutTest, APartitionKeepsItsIndex) {
  const std::vector<PKey> held = {PKey(0xffff), PKey(0x8001), PKey(0), PKey(2)};
  const std::vector<PKey> wanted = {PKey(0x7fff), PKey(0x8003), PKey(0x8002)};
  EXPECT_THAT(LayOutKeys(held, wanted, 8, false),
              ElementsAre(PKey(0x7fff), PKey(0), PKey(0x8003), PKey(0x8002)));
  EXPECT_THAT(LayOutKeys({}, wanted, 2, false), ElementsAre(PKey(0x7fff), PKey(0x8003)));
}

TEST_F(ConfigurationTest, AnOpenSmConfReachesThePortsAndIsWrittenOnce) {
  ASSERT_TRUE(
      Configure("# Ours\nlmc 2\nm_key 0x00000000000000aB\nm_key_protection_level=1\nperfmgr TRUE\n"
                "log_file /var/log/x\nlfts_file (null)\nqos TRUE\nqos_max_vls 4\nqos_high_limit 6\n"
                "qos_sl2vl 3,2,5,15\nqos_ca_vlarb_low 1:64, 2:8\n")
          .ok());
  EXPECT_THAT(warnings_,
              ElementsAre("o.conf:5: Weft cannot honour 'perfmgr TRUE', and ignores it"));
  Testbed bed("ring:switches=3");
  SubnetManager& sm = bed.Start("host0", options_);
  bed.Run(1s);
  EXPECT_TRUE(bed.IsUp("host0"));
  const fabric::Port& host = bed.PortOf("host1");
  EXPECT_EQ(host.lmc(), 2);
  EXPECT_EQ(host.lid().value() % 4, 0);
  EXPECT_EQ(bed.PortOf("switch1").lmc(), 0);
  EXPECT_EQ(host.info.Get(kPortInfo.m_key), MKey(0xab));
  EXPECT_EQ(host.info.Get(kPortInfo.operational_vls), 3);
  EXPECT_EQ(host.info.Get(kPortInfo.vl_high_limit), 6);
  EXPECT_THAT(absl::MakeConstSpan(host.tables().vl_arbitration[0]).first(5),
              ElementsAre(1, 64, 2, 8, 0));
  const auto& maps = bed.fabric().port({bed.Id("switch1"), 2}).tables().sl_to_vl;
  ASSERT_EQ(maps.size(), 4);
  for (const mad::SlToVlTable& map : maps)
    EXPECT_THAT(map.bytes, ElementsAre(0x32, 0x1f, 0, 0, 0, 0, 0, 0));

  bed.ClearHistory();
  sm.SweepNow();
  bed.Run(1s);
  EXPECT_EQ(bed.CountSent("SubnSet.*"), 0);
}

TEST_F(ConfigurationTest, AHostWhoseKeysCannotBeWrittenStaysDownAlone) {
  ASSERT_OK_AND_ASSIGN(options_.partitions, Partitions("A=1 : ALL=full;"));
  Testbed bed("star:hosts=3");
  fabric::Fault loss = Testbed::FaultOn("SubnSet.P_KeyTable");
  loss.match.to = bed.Id("host2");
  loss.count.reset();
  bed.fabric().AddFault(loss);
  bed.Start("host0", options_);
  bed.Run(20s);
  EXPECT_TRUE(bed.IsUp("host0", "host2"));
  EXPECT_EQ(bed.PortOf("host2").state(), mad::PortState::kArmed);
  bed.fabric().Heal();
  bed.Run(12s);
  EXPECT_TRUE(bed.IsUp("host0"));
  EXPECT_THAT(KeysOf(bed.PortOf("host2")), ElementsAre(0x7fff, 0x8001));
}

TEST_F(ConfigurationTest, RealFabricsComeUpWithARealPartitionsFile) {
  WEFT_SKIP_WITHOUT_SHARED_DATA();
  const std::string folder = test::SharedPath("topologies/real/");
  ASSERT_OK_AND_ASSIGN(options_.partitions, Partitions(test::ReadFile(folder + "partitions.conf")));
  EXPECT_EQ(WellKnownGroups(options_.partitions).size(), 5);
  struct Counts {
    const char* file;
    size_t switches, hosts, links;
  };
  for (const Counts& real : {Counts{"topograph.topo", 40, 582, 1114},
                             {"loginoff.topo", 8, 144, 192},
                             {"psmn-x5.topo", 11, 89, 159},
                             {"man2007.topo", 2, 4, 7},
                             {"avakas.ports", 25, 281, 569}}) {
    SCOPED_TRACE(real.file);
    Testbed bed(folder + real.file);
    const fabric::Topology& topology = bed.fabric().topology();
    const fabric::PortRef first = *topology.FirstCabledHostPort();
    const std::string master = FormatGuid(topology.node(first.node).guid);
    const SubnetManager& sm = bed.Start(master, options_);
    bed.Run(5s);
    EXPECT_TRUE(sm.summary().subnet_up) << sm.summary().problem;
    EXPECT_TRUE(bed.IsUp(master));
    EXPECT_EQ(sm.summary().switches, real.switches);
    EXPECT_EQ(sm.summary().hosts, real.hosts);
    EXPECT_EQ(sm.summary().links, real.links);
    EXPECT_THAT(KeysOf(bed.fabric().port(first)),
                ElementsAre(0xffff, 0x8001, 0x8002, 0x8003, 0x9000));
  }
}

}  // namespace
}  // namespace weft::sm
