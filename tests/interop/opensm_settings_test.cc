// What stock OpenSM and our SM each leave in the ports and switches of one fabric, as smpquery
// reads it. docs/port-settings.md gives the reason for each difference that is expected here.
#include <gmock/gmock.h>

#include <map>
#include <set>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "tests/support/served_fabric.h"

namespace weft::test {
namespace {

// Both SMs keep the LIDs that they find, and these suit an LMC of 1 too.
constexpr const char* kUnequalTopology = R"(
Switch 4 "S-0000000000000010" # "new" base port 0 lid 2 lmc 0
[1] "H-0000000000000030"[1](31) # "sm" lid 6 4xNDR
[2] "H-0000000000000040"[1](41) # "small" lid 8 4xEDR
[3] "S-0000000000000020"[3] # "old" lid 4 4xQDR

Switch 4 "S-0000000000000020" # "old" base port 0 lid 4 lmc 0
[1] "H-0000000000000050"[1](51) # "onelane" lid 10 1xSDR
[2] "R-0000000000000060"[1](61) # "router" lid 12 4xDDR
[3] "S-0000000000000010"[3] # "new" lid 2 4xQDR

Ca 1 "H-0000000000000030" # "sm"
[1](31) "S-0000000000000010"[1] # lid 6 lmc 0 "new" lid 2 4xNDR

Ca 1 "H-0000000000000040" # "small"
[1](41) "S-0000000000000010"[2] # lid 8 lmc 0 "new" lid 2 4xEDR

Ca 1 "H-0000000000000050" # "onelane"
[1](51) "S-0000000000000020"[1] # lid 10 lmc 0 "old" lid 4 1xSDR

Rt 1 "R-0000000000000060" # "router"
[1](61) "S-0000000000000020"[2] # lid 12 lmc 0 "old" lid 4 4xDDR
)";

// Each answer follows a line that names it.
constexpr const char* kReadAllSettings = R"(
ask() { echo "== $*"; smpquery -D "$@" 2>&1; }
for switch in 0,1 0,1,3; do
  ask switchinfo $switch
  for port in 0 1 2 3; do
    for what in portinfo pkeys sl2vl vlarb; do ask $what $switch $port; done
  done
done
for host in 0 0,1,2 0,1,3,1 0,1,3,2; do
  for what in portinfo pkeys sl2vl vlarb; do ask $what $host 1; done
done
true
)";

// By question and field, as in {"portinfo 0,1 2", "HoqLife"}. A table is one field, with the name
// of its question.
using Settings = std::map<std::pair<std::string, std::string>, std::string>;

struct Configuration {
  const char* name;
  const char* options;
  const char* partitions;
  // The fields that differ somewhere when each SM has brought the fabric up by itself.
  std::set<std::string> differences;
  int opensm_link_resets = 0;  // It takes Down even an adapter in Init to change its VLs.
};

void PrintTo(const Configuration& configuration, std::ostream* out) { *out << configuration.name; }

class UnequalFabric {
 public:
  explicit UnequalFabric(const Configuration& configuration)
      : fabric_({"--fabric", files_.Write("unequal.topo", kUnequalTopology), "--on", "sm"}),
        conf_(files_.Write(
            "opensm.conf",
            absl::StrCat("log_file ", files_.Path("opensm.log"), "\ndump_files_dir ", files_.path(),
                         "\nqos_policy_file ", files_.Write("qos-policy.conf", ""),
                         "\npartition_config_file ",
                         files_.Write("partitions.conf", configuration.partitions), "\n",
                         configuration.options))) {
    for (const char* line :
         {"device on=new enhanced_port0=1 vls=15 arbitration_entries=40",
          "device on=sm vls=15 arbitration_entries=16", "device on=small mtu=2048 vls=4 p_keys=8",
          "device on=old optimized_sl_to_vl=0 enforced_p_keys=8 lft_entries=128 mft_entries=64",
          "device on=old:3 mtu=2048 vls=2", "device on=onelane mtu=1024 vls=1"}) {
      EXPECT_TRUE(fabric_.Console(line)) << line;
    }
  }

  // Its first sweep writes a switch port's QoS tables before it lowers the port's VLs, so they can
  // name VLs that the link lacks. The second mends that.
  void RunOpenSm() const {
    for (int sweep = 0; sweep < 2; ++sweep) {
      EXPECT_EQ(fabric_.Run({"opensm", "-F", conf_, "--once"}).status, 0);
    }
    EXPECT_THAT(ReadFile(files_.Path("opensm.log")), testing::HasSubstr("SUBNET UP"));
  }

  void RunOurSm() const {
    for (const std::string& line :
         {absl::StrCat("sm start on=sm config=\"", conf_, "\""),
          std::string("expect sm on=sm state=MASTER within=10s"), std::string("expect subnet up"),
          std::string("sm stop on=sm")}) {
      EXPECT_TRUE(fabric_.Console(line)) << line;
    }
  }

  Settings Read() const {
    Settings settings;
    std::string question;
    const std::string answers = fabric_.Ask({"sh", "-c", kReadAllSettings});
    for (absl::string_view line : absl::StrSplit(answers, '\n', absl::SkipEmpty())) {
      if (absl::ConsumePrefix(&line, "== ")) {
        question = std::string(line);
        continue;
      }
      const std::string kind = question.substr(0, question.find(' '));
      if (line.front() == '#' || absl::StartsWith(line, "ibwarn")) continue;
      const bool has_fields = absl::EndsWith(kind, "info");
      const std::string field = has_fields ? std::string(line.substr(0, line.find(':'))) : kind;
      absl::StrAppend(&settings[{question, field}], line, "\n");
    }
    // Where the order of P_Keys may differ, the keys themselves still may not.
    for (const auto& [key, table] : Settings(settings)) {
      if (key.second != "pkeys") continue;
      std::set<std::string> keys = absl::StrSplit(table, absl::ByAnyChar(": \n"));
      settings[{key.first, "keys held"}] = absl::StrJoin(keys, " ");
    }
    return settings;
  }

  const ServedFabric& served() const { return fabric_; }

 private:
  TempDir files_;
  ServedFabric fabric_;
  std::string conf_;
};

void ExpectDifferences(const Settings& opensm, Settings ours,
                       const std::set<std::string>& expected) {
  EXPECT_EQ(opensm.size(), ours.size());
  std::set<std::string> fields;
  std::string details;
  for (const auto& [key, value] : opensm) {
    // PortStateChange says only whether an SM has looked since a link last changed.
    if (ours[key] == value || key.second == "StateChange") continue;
    fields.insert(key.second);
    absl::StrAppend(&details, key.first, "\nOpenSM: ", value, "ours:   ", ours[key]);
  }
  EXPECT_EQ(fields, expected) << details;
}

class OpenSmSettingsTest : public testing::TestWithParam<Configuration> {};

TEST_P(OpenSmSettingsTest, BothLeaveTheSameAndOursKeepsWhatOpenSmLeft) {
  const UnequalFabric first(GetParam());
  // The history keeps only the SMPs whose type a line has named before they are sent.
  const auto has_reset_links = [&](int count) {
    return first.served().Console(
        absl::StrCat("expect count mad SubnSet.PortInfo port_state=1 is=", count));
  };
  ASSERT_TRUE(has_reset_links(0));
  first.RunOpenSm();
  Settings of_opensm = first.Read();
  ASSERT_EQ((of_opensm[{"portinfo 0,1,3,2 1", "LinkState"}]), "LinkState:Active\n");
  ASSERT_EQ((of_opensm[{"portinfo 0,1 2", "NeighborMTU"}]), "NeighborMTU:2048\n");

  const UnequalFabric second(GetParam());
  second.RunOurSm();
  ExpectDifferences(of_opensm, second.Read(), GetParam().differences);

  // Our SM takes no link Down when it follows OpenSM.
  ASSERT_TRUE(has_reset_links(GetParam().opensm_link_resets));
  first.RunOurSm();
  // It cuts off the groups that it does not know, with the top that OpenSM's next sweep would set.
  Settings of_ours = first.Read();
  ExpectDifferences(of_opensm, of_ours, {"MulticastFDBTop"});
  EXPECT_EQ((of_ours[{"switchinfo 0,1", "MulticastFDBTop"}]), "MulticastFDBTop:0xc01f\n");
  EXPECT_TRUE(has_reset_links(GetParam().opensm_link_resets));
}

constexpr const char* kOnePartition = "Default=0x7fff,ipoib:ALL=full;\n";
constexpr const char* kTenants =
    "Default=0x7fff,ipoib:ALL,SELF=full;\nA=0x10:0x41=full,0x51;\nB=0x20:ALL_CAS=both,0x61;\n";

INSTANTIATE_TEST_SUITE_P(
    Configurations, OpenSmSettingsTest,
    testing::Values(
        Configuration{"Defaults", "", kOnePartition, {"PartEnforceInb", "PartEnforceOutb"}},
        Configuration{"KeysAndLimits",
                      "lmc 1\nlmc_esp0 TRUE\nsubnet_prefix 0xfe80000000000007\nm_key 0x77\n"
                      "m_key_lease_period 90\nsm_sl 1\nsubnet_timeout 16\nmax_op_vls 2\n"
                      "packet_life_time 17\nhead_of_queue_lifetime 15\n"
                      "leaf_head_of_queue_lifetime 14\nvl_stall_count 5\nleaf_vl_stall_count 3\n"
                      "local_phy_errors_threshold 4\noverrun_errors_threshold 6\n"
                      "force_link_speed 1\nforce_link_speed_ext 1\nforce_link_width 1\n"
                      "part_enforce in\nallow_both_pkeys TRUE\n",
                      kTenants,
                      {"pkeys"},
                      3},
        Configuration{
            "Qos",
            "qos TRUE\nqos_high_limit 6\nqos_sl2vl 0,1,2,3,15,5,6,7,8,9,10,11,12,13,14,2\n"
            "qos_ca_vlarb_low 0:8,1:64,5:3\nqos_swe_vlarb_high 2:16,9:4\n"
            "qos_rtr_sl2vl 3,2,1\nqos_sw0_high_limit 9\n",
            kTenants,
            {}}),
    testing::PrintToStringParamName());

}  // namespace
}  // namespace weft::test
