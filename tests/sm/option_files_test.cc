// What the readers of OpenSM's files accept, and what they say about the rest.
#include "mad/support/status_macros.h"
#include "sm/config/guid_files.h"
#include "sm/config/named_files.h"
#include "tests/support/files.h"
#include "tests/support/status.h"

namespace weft::sm {
namespace {

using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

// The temporary folder stands for /etc/opensm.
class OptionFilesTest : public testing::Test {
 protected:
  absl::StatusOr<Configuration> Load(const std::string& opensm_conf) {
    folder_.Write("opensm.conf", opensm_conf);
    Configuration configuration{.default_folder = folder_.path()};
    configuration.options.reconfigure = false;
    FileReader files;
    WEFT_RETURN_IF_ERROR(ReadOpenSmConf("", files, configuration));
    SettleOptions(configuration);
    WEFT_RETURN_IF_ERROR(ReadNamedFiles(files, configuration));
    return configuration;
  }

  test::TempDir folder_;
};

TEST_F(OptionFilesTest, AnOptionAtItsDefaultIsSilent) {
  ASSERT_OK_AND_ASSIGN(
      const Configuration read,
      Load("sm_inactive FALSE\ncc_key 0x0000000000000000\nperfmgr_sweep_time_s 180\n"
           "cc_ca_cong_setting_ccti_timer 0 0\ntorus_config /etc/rdma/torus-2QoS.conf\n"
           "io_guid_file (null)\npartition_config_file /etc/opensm/partitions.conf\n"
           "qos_policy_file /etc/opensm/qos-policy.conf\nlog_file /var/log/opensm.log\n"));
  EXPECT_THAT(read.warnings, IsEmpty());
  EXPECT_THAT(read.refusals, IsEmpty());
  EXPECT_EQ(read.process.log_file, "");
}

TEST_F(OptionFilesTest, WhatCannotBeHonouredGetsALineOfItsOwn) {
  folder_.Write("prefix-routes.conf", "# To the other site\n* *\n");
  ASSERT_OK_AND_ASSIGN(
      const Configuration read,
      Load("sm_inactive TRUE\nperfmgr TRUE\nscatter_ports 8\nignore_other_sm TRUE\n"
           "ignore_other_sm FALSE\nm_key_per_port TRUE\n"));
  EXPECT_THAT(read.warnings, ElementsAre(HasSubstr(":2: Weft cannot honour 'perfmgr TRUE'"),
                                         HasSubstr(":3: Weft cannot honour 'scatter_ports 8'")));
  EXPECT_THAT(read.refusals, ElementsAre(HasSubstr(":6: Weft cannot honour 'm_key_per_port TRUE'"),
                                         HasSubstr(":1: Weft cannot honour 'sm_inactive TRUE'"),
                                         HasSubstr("prefix-routes.conf:2: ")));
}

TEST_F(OptionFilesTest, TyposStandApartFromAVendorsAdditions) {
  ASSERT_OK_AND_ASSIGN(const Configuration read,
                       Load("sm_priorty 5\nvirt_enabled 2\npriority 5\nmax_topologies_per_sw 4\n"
                            "sm_inactvie TRUE\nar_tree_asymmetric_flow 1\nlmc 1\n"));
  EXPECT_THAT(
      read.warnings,
      ElementsAre(EndsWith(":1: the unknown option 'sm_priorty' is ignored; did you mean "
                           "'sm_priority'?"),
                  EndsWith("did you mean 'sm_priority'?"), EndsWith("did you mean 'sm_inactive'?"),
                  EndsWith(": virt_enabled, max_topologies_per_sw, ar_tree_asymmetric_flow")));
  EXPECT_EQ(read.options.lmc, 1);
}

TEST_F(OptionFilesTest, DefaultFilesAreReadWhereTheyExist) {
  folder_.Write("partitions.conf", "A=0x10, sl=1 : ALL=full;\n");
  folder_.Write("qos-policy.conf", "qos-ulps\n default : 2\nend-qos-ulps\n");
  ASSERT_OK_AND_ASSIGN(const Configuration plain, Load(""));
  EXPECT_TRUE(plain.options.partitions_are_given);
  EXPECT_EQ(plain.options.partitions.back().number, 0x10);
  EXPECT_EQ(plain.options.qos.policy, nullptr);
  EXPECT_THAT(plain.warnings, ElementsAre(HasSubstr("take SL 0 while qos is off")));
  ASSERT_OK_AND_ASSIGN(const Configuration with_qos, Load("qos TRUE\n"));
  EXPECT_NE(with_qos.options.qos.policy, nullptr);
  EXPECT_THAT(with_qos.warnings, IsEmpty());
}

TEST_F(OptionFilesTest, APartitionsFileWithNoRuleIsAsGoodAsNone) {
  folder_.Write("partitions.conf", "# Default=0x7fff : ALL=limited;\n");
  ASSERT_OK_AND_ASSIGN(const Configuration read, Load(""));
  EXPECT_FALSE(read.options.partitions_are_given);
  ASSERT_EQ(read.options.partitions.size(), 1);
  EXPECT_EQ(read.options.partitions[0].members.at(0).membership, Membership::kFull);
  EXPECT_EQ(WellKnownGroups(read.options.partitions).size(), 1);
}

TEST_F(OptionFilesTest, MailQuotingIsNotStrippedFromALiveFile) {
  folder_.Write("partitions.conf", "> Default=0x7fff : ALL=limited,\n> SELF=full ;\n");
  EXPECT_THAT(Load(""), test::FailsWith(absl::StatusCode::kInvalidArgument, "'> SELF'"));
  EXPECT_THAT(Load("> lmc 2\n> sm_priority 3\n"),
              test::FailsWith(absl::StatusCode::kInvalidArgument, "opensm.conf:1: expected"));
}

TEST_F(OptionFilesTest, OptionsThatDependOnEachOtherAreSettled) {
  ASSERT_OK_AND_ASSIGN(const Configuration read,
                       Load("no_partition_enforcement TRUE\npart_enforce both\n"
                            "use_original_extended_sa_rates_only TRUE\nmax_rate_enum 63\n"
                            "m_key_protection_level 2\nm_key_lease_period 5\n"));
  EXPECT_FALSE(read.options.enforce_inbound);
  EXPECT_EQ(read.options.sa.max_rate, 18);
  EXPECT_EQ(read.options.m_key_lease_seconds, 11);
}

TEST_F(OptionFilesTest, AMasterKeepsItsAddresses) {
  ASSERT_OK_AND_ASSIGN(const Configuration running, Load("lmc 2\n"));
  ASSERT_OK_AND_ASSIGN(Configuration edited, Load("sm_priority 3\n"));
  KeepRunningAddresses(running.options, edited);
  EXPECT_EQ(edited.options.lmc, 2);
  EXPECT_EQ(edited.options.priority, 3);
  EXPECT_THAT(edited.warnings, ElementsAre(HasSubstr("lmc stays as it is")));
}

TEST_F(OptionFilesTest, AFileThatHasBeenEmptiedIsAMistake) {
  folder_.Write("partitions.conf", "A=0x10 : ALL=full;\n");
  ASSERT_OK_AND_ASSIGN(const Configuration running, Load("m_key 7\n"));
  EXPECT_OK(CheckNoFileIsLost(running, Load("m_key 0\n").value()));
  EXPECT_THAT(CheckNoFileIsLost(running, Load("# m_key 7\n").value()),
              test::FailsWith(absl::StatusCode::kFailedPrecondition, "opensm.conf is now missing"));
  folder_.Write("partitions.conf", "");
  EXPECT_THAT(CheckNoFileIsLost(running, Load("m_key 7\n").value()),
              test::FailsWith(absl::StatusCode::kFailedPrecondition, "partitions file is now"));
}

TEST_F(OptionFilesTest, OnlyADefaultPartitionsFileMayBeMissing) {
  for (const std::string folder : {"", "/usr/local/etc/opensm", "/etc/rdma"}) {
    const std::string path = folder_.path() + folder + "/partitions.conf";
    ASSERT_OK_AND_ASSIGN(const Configuration read, Load("partition_config_file " + path));
    EXPECT_THAT(read.warnings, IsEmpty()) << path;
    EXPECT_THAT(read.refusals, IsEmpty()) << path;
  }
  ASSERT_OK_AND_ASSIGN(const Configuration unmounted,
                       Load("partition_config_file " + folder_.Path("nfs/partitions.conf")));
  EXPECT_THAT(unmounted.refusals, ElementsAre(HasSubstr("nfs/partitions.conf does not exist")));
}

TEST_F(OptionFilesTest, AListOfPortsAndAnEmptyPolicyLoad) {
  folder_.Write("qos-policy.conf", "# None yet\n");
  ASSERT_OK_AND_ASSIGN(const Configuration read, Load("guid 0x11,0x12\nqos TRUE\n"));
  EXPECT_EQ(read.process.port_guid, Guid(0x11));
  EXPECT_EQ(read.options.qos.policy, nullptr);
  EXPECT_THAT(read.warnings, ElementsAre(HasSubstr("first guid"), HasSubstr("holds no policy")));
}

TEST_F(OptionFilesTest, ListsOfGuidsAndNamesAreRead) {
  folder_.Write("cn", "0x11 # first\n\n0x12\n");
  folder_.Write("names", "# Rack 1\n0x21 \"leaf 3\" # top\n0x22 spine\n0x21 \"again\"\n0x23\n");
  ASSERT_OK_AND_ASSIGN(const Configuration read,
                       Load("cn_guid_file cn\nnode_name_map_name names\n"));
  EXPECT_THAT(read.options.compute_node_guids, ElementsAre(Guid(0x11), Guid(0x12)));
  EXPECT_THAT(read.options.node_names,
              ElementsAre(testing::Pair(Guid(0x21), "leaf 3"), testing::Pair(Guid(0x22), "spine")));
}

TEST(Guid2LidTest, ADamagedLineCostsOnlyItself) {
  const std::vector<LidRange> ranges = {{Guid(0x0002c90300000005), Lid(4), Lid(7)},
                                        {Guid(9), Lid(1), Lid(1)}};
  const std::string text = FormatGuid2Lid(ranges);
  EXPECT_THAT(text, testing::StartsWith("0x0002c90300000005 0x0004 0x0007\n\n"));
  std::vector<std::string> warnings;
  EXPECT_EQ(
      ParseGuid2Lid(*TextFile::FromMemory("g", "0x7 0x10000 1\n" + text + "0x8 0x"), warnings),
      ranges);
  EXPECT_THAT(warnings, ElementsAre(testing::AllOf(HasSubstr("g:1: "), HasSubstr("2 such"))));
}

}  // namespace
}  // namespace weft::sm
