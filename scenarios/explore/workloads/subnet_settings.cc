#include "scenarios/explore/workloads/subnet_settings.h"

#include <initializer_list>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace weft::scenarios {
namespace {

std::string AnyPartitionMembers(Draft& draft) {
  std::string members;
  for (uint64_t left = draft.random().Between(1, 4); left > 0; --left) {
    members += InOrder({members.empty() ? "" : ", ",
                        draft.random().Chance(2, 3)
                            ? FormatGuid(draft.AnyHostPortGuid())
                            : draft.OneOf({"ALL", "ALL_CAS", "ALL_SWITCHES", "SELF"}),
                        draft.OneOf({"=full", "=full", "=full", "=limited", "=both"})});
  }
  return members;
}

std::string AnyLaneLines(Draft& draft) {
  std::string lines;
  for (const char* kind : {"qos_", "qos_ca_", "qos_swe_", "qos_sw0_"}) {
    for (const char* option :
         {"sl2vl 0,1,2,3,4,5,15,7,0,1,2,3,4,5,6,14", "sl2vl 0,15,1,9", "max_vls 2", "max_vls 4",
          "high_limit 6", "vlarb_low 0:1,1:64,9:255", "vlarb_high 1:32,2:0,0:7"}) {
      lines += draft.Maybe(8, absl::StrCat(kind, option, "\\n"));
    }
  }
  return lines;
}

std::string AnyQosRules(Draft& draft) {
  const std::string groups = InOrder(
      {"port-groups\\nport-group\\nname: a\\nport-guid: ", FormatGuid(draft.AnyHostPortGuid()),
       "\\nend-port-group\\nport-group\\nname: b\\n",
       draft.OneOf({"node-type: SWITCH", "node-type: CA", "node-type: SELF", "pkey: 0x10",
                    "partition: t0x20", "port-name: host1/P1"}),
       "\\nend-port-group\\nend-port-groups\\n"});
  const std::string levels =
      InOrder({"qos-levels\\nqos-level\\nname: x\\nsl: ", draft.NumberBetween(0, 7), "\\n",
               draft.Maybe(2, "mtu-limit: 3\\n"), draft.Maybe(2, "rate-limit: 3\\n"),
               draft.Maybe(2, "packet-life: 12\\n"), draft.Maybe(4, "pkey: 0x10-0x20\\n"),
               "end-qos-level\\nend-qos-levels\\n"});
  const std::string rules = InOrder(
      {"qos-match-rules\\nqos-match-rule\\n",
       draft.OneOf({"source: a\\n", "source: b\\n", "destination: a,b\\n", "destination: b\\n"}),
       draft.Maybe(4, "qos-class: 1-2\\n"), draft.Maybe(4, "service-id: 5\\n"),
       draft.Maybe(6, "pkey: 0x10\\n"),
       "qos-level-name: x\\nend-qos-match-rule\\nend-qos-match-rules\\n"});
  return InOrder({" qos_rules=\"", groups, levels, rules, "qos-ulps\\nany, service-id 6 : 2\\n",
                  "ipoib, pkey 0x20 : 3\\ndefault : ", draft.OneOf({"0", "0", "4"}),
                  "\\nend-qos-ulps\""});
}

}  // namespace

void AddUnequalDevices(Draft& draft) {
  for (uint64_t left = draft.random().Between(1, 6); left > 0; --left) {
    const uint64_t kind = draft.random().Below(4);
    if (kind == 0) {
      draft.Add({"device on=", draft.random().Chance(1, 4) ? "*" : draft.AnyCable(), " rate=",
                 draft.OneOf({"1xSDR", "4xSDR", "12xSDR", "4xDDR", "4xFDR", "1xEDR", "2xEDR",
                              "4xEDR", "2xFDR", "4xHDR", "4xNDR"})});
    } else if (kind == 1) {
      draft.Add({"device on=", draft.random().Chance(1, 2) ? draft.AnyNode() : draft.AnyCable(),
                 draft.OneOf({" mtu=1024", " mtu=2048", " mtu=2048 vls=4", " vls=2", " vls=15",
                              " arbitration_entries=3", " vls=15 arbitration_entries=40"})});
    } else if (kind == 2) {
      draft.Add(
          {"device on=", draft.AnyHost(),
           draft.OneOf({" p_keys=2", " p_keys=33", " vls=1", " grh_required=1", " mtu=256"})});
    } else {
      draft.Add({"device on=*",
                 draft.OneOf({" enhanced_port0=1", " enhanced_port0=1", " enforced_p_keys=2",
                              " enforced_p_keys=0", " mft_entries=6", " optimized_sl_to_vl=0"})});
    }
  }
}

std::string AnyKeysAndTimes(Draft& draft) {
  const bool has_m_key = draft.random().Chance(1, 3);
  return InOrder({has_m_key ? " m_key=0x77 m_key_protection=" + draft.NumberBetween(0, 2) : "",
                  draft.Maybe(4, has_m_key ? " m_key_lease=30" : ""), draft.Maybe(6, " sm_key=9"),
                  draft.Maybe(8, " sa_key=7"), draft.Maybe(6, " sweep=7s"),
                  draft.Maybe(4, " poll=6s poll_limit=2"),
                  draft.Maybe(6, " smp_timeout=70ms smp_retries=5")});
}

std::string AnyPartitionRules(Draft& draft) {
  std::string rules = InOrder(
      {" partition_rules=\"Default=0x7fff, ipoib", draft.Maybe(6, ", sl=1"), ": ",
       draft.OneOf({"ALL=full", "ALL=full", "ALL=limited, ALL_SWITCHES=full", "ALL_CAS=full"}),
       draft.Maybe(3, ", " + AnyPartitionMembers(draft)), ";"});
  for (const char* number : {"0x10", "0x20", "0x30"}) {
    if (draft.random().Chance(1, 3)) continue;
    rules += InOrder({" t", number, "=", number, draft.Maybe(2, ", ipoib"),
                      draft.Maybe(3, ", sl=2"), draft.Maybe(5, ", mtu=3, rate=2"),
                      draft.Maybe(12, ", indx0"), ": ", AnyPartitionMembers(draft), ";"});
  }
  return rules + "\"";
}

std::string AnySubnetOptions(Draft& draft) {
  std::string lines = draft.Maybe(3, "lmc " + draft.OneOf({"1", "1", "2", "4"}) + "\\n");
  for (const char* option : {"lmc_esp0 TRUE",
                             "subnet_prefix 0xfec0000000000007",
                             "subnet_timeout 19",
                             "sm_sl 2",
                             "max_op_vls 2",
                             "max_op_vls 3",
                             "packet_life_time 17",
                             "head_of_queue_lifetime 19",
                             "leaf_head_of_queue_lifetime 12",
                             "vl_stall_count 3",
                             "leaf_vl_stall_count 5",
                             "local_phy_errors_threshold 4",
                             "overrun_errors_threshold 11",
                             "force_link_speed 3",
                             "force_link_speed_ext 1",
                             "force_link_width 2",
                             "part_enforce in",
                             "part_enforce out",
                             "allow_both_pkeys TRUE",
                             "use_optimized_slvl TRUE",
                             "max_rate_enum 7",
                             "max_rate_enum 18",
                             "mcgroup_join_validation FALSE",
                             "ipoib_mcgroup_creation_validation FALSE",
                             "consolidate_ipv6_snm_req TRUE",
                             "drop_event_subscriptions FALSE"}) {
    lines += draft.Maybe(7, absl::StrCat(option, "\\n"));
  }
  for (const char* option :
       {"force_link_speed_ext 30", "part_enforce off", "force_heavy_sweep TRUE",
        "sweep_on_trap FALSE", "disable_multicast TRUE", "use_mfttop FALSE",
        "keep_pkey_indexes FALSE", "reassign_lids TRUE"}) {
    lines += draft.Maybe(30, absl::StrCat(option, "\\n"));
  }
  const bool has_qos = draft.random().Chance(1, 3);
  if (has_qos) lines += "qos TRUE\\n" + AnyLaneLines(draft);
  return InOrder({" config_lines=\"", lines, "\"",
                  has_qos && draft.random().Chance(1, 2) ? AnyQosRules(draft) : ""});
}

}  // namespace weft::scenarios
