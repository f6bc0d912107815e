#include "scenarios/explore/workloads/commissioning.h"

#include <array>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"

namespace weft::scenarios {
namespace {

// The SM runs on host0. Each host is on port 1 of its switch, whose other ports form the ring.
struct Place {
  const char* node;
  int port;
};
constexpr Place kAdapter{"host1", 1};
constexpr Place kLeafPort{"switch1", 1};
constexpr Place kTrunkPort{"switch1", 2};

struct PortOption {
  const char* name;
  uint64_t least, most;
  Place place;
  const char* field;
};

constexpr auto kPortOptions = std::to_array<PortOption>({
    {"lmc", 0, 3, kAdapter, "lmc"},
    {"sm_sl", 0, 7, kAdapter, "master_sm_sl"},
    {"subnet_prefix", 0xfec0'0000'0000'0000, 0xfec0'0000'0000'ffff, kAdapter, "gid_prefix"},
    {"subnet_timeout", 16, 22, kAdapter, "subnet_timeout"},
    {"m_key_lease_period", 20, UINT16_MAX, kAdapter, "m_key_lease_period"},
    {"local_phy_errors_threshold", 0, 15, kAdapter, "local_phy_errors"},
    {"overrun_errors_threshold", 0, 15, kTrunkPort, "overrun_errors"},
    {"head_of_queue_lifetime", 0, 31, kTrunkPort, "hoq_life"},
    {"leaf_head_of_queue_lifetime", 0, 31, kLeafPort, "hoq_life"},
    {"vl_stall_count", 0, 7, kTrunkPort, "vl_stall_count"},
    {"leaf_vl_stall_count", 0, 7, kLeafPort, "vl_stall_count"},
    {"force_link_width", 1, 3, kTrunkPort, "link_width_enabled"},
    {"force_link_speed", 1, 1, kAdapter, "link_speed_enabled"},
});

class Commissioning {
 public:
  explicit Commissioning(Draft& draft) : draft_(draft), random_(draft.random()) {}

  void AddAll() {
    for (const PortOption& option : kPortOptions) {
      if (random_.Chance(1, 2)) continue;
      const std::string value = Choose(option.name, option.least, option.most);
      Read("PortInfo", option.place, absl::StrCat(option.field, "=", value));
    }
    Read("SwitchInfo", {"switch1", 0}, "life_time_value=" + Choose("packet_life_time", 0, 31));
    Read("SMInfo", {"host0", 0}, "priority=" + Choose("sm_priority", 0, 15));
    ChoosePartition();
    random_.Chance(1, 4) ? ChooseLimits() : ChooseQos();
    const uint64_t interval = random_.Between(2, 15);
    Set("sweep_interval", absl::StrCat(interval));

    draft_.Add({"sm start on=host0 config_lines=\"", options_, "\" partition_rules=\"", partitions_,
                "\"", policy_.empty() ? "" : " qos_rules=\"" + policy_ + "\""});
    draft_.Add({"expect subnet up"});
    for (const std::string& line : checks_) draft_.Add({line});
    draft_.Add({"mark"});
    draft_.Add({absl::StrFormat("expect mad SubnGet.SwitchInfo from=host0 after=%ds within=%d.001s",
                                interval - 1, interval)});
  }

 private:
  void Set(absl::string_view option, absl::string_view value) {
    absl::StrAppend(&options_, option, " ", value, "\\n");
  }

  std::string Choose(absl::string_view option, uint64_t least, uint64_t most) {
    const uint64_t value = random_.Between(least, most);
    Set(option, random_.Chance(1, 2) ? absl::StrCat(value) : absl::StrFormat("%#x", value));
    return absl::StrCat(value);
  }

  void Check(const std::string& request, const std::string& answer) {
    checks_.insert(checks_.end(), {"mark", request, "expect mad " + answer + " within=1ms"});
  }

  // `above_port` is the rest of the attribute modifier.
  void Read(absl::string_view attribute, Place place, const std::string& fields,
            uint32_t above_port = 0) {
    Check(absl::StrFormat("send SubnGet.%s from=host2 to=%s mad.attribute_modifier=%#x", attribute,
                          place.node, above_port | place.port),
          absl::StrFormat("SubnGetResp.%s from=%s to=host2 %s", attribute, place.node, fields));
  }

  void AskForPath(const std::string& request, const std::string& answer) {
    Check("query SubnAdmGet.PathRecord on=host2 slid=$host2.lid dlid=$host1.lid " + request,
          "SubnAdmGetResp.PathRecord to=host2 " + answer);
  }

  void ChoosePartition() {
    const uint64_t number = random_.Between(0x10, 0x7ffe);
    const bool is_full = random_.Chance(1, 2);
    const std::array<uint64_t, 5> group{random_.Between(1, 5), random_.Between(2, 3),
                                        random_.Between(1, 0xffff), random_.Below(256),
                                        random_.Below(1 << 20)};
    const std::string members = draft_.OneOf({"ALL", "ALL_CAS"});
    const char* membership = is_full ? "full" : "limited";
    partitions_ = absl::StrFormat(
        "Default=0x7fff: ALL=full; t=%#x, ipoib, mtu=%d, rate=%d, Q_Key=%#x, TClass=%d, "
        "FlowLabel=%d",
        number, group[0], group[1], group[2], group[3], group[4]);
    partitions_ += random_.Chance(1, 2) ? absl::StrCat(", defmember=", membership, ": ", members)
                                        : absl::StrCat(": ", members, "=", membership);
    partitions_ += ", SELF=full;";
    const uint64_t full_key = 0x8000 | number;
    checks_.push_back(
        absl::StrFormat("expect p_keys host1 is=0xffff,%#x", is_full ? full_key : number));
    Check(absl::StrFormat("query SubnAdmGet.MCMemberRecord on=host0 mgid=ff12:401b:%x::ffff:ffff",
                          full_key),
          absl::StrFormat(
              "SubnAdmGetResp.MCMemberRecord mtu=%d rate=%d q_key=%d tclass=%d flow_label=%d",
              group[0], group[1], group[2], group[3], group[4]));
    const std::string enforced = draft_.OneOf({"both", "in", "out", "off"});
    Set("part_enforce", enforced);
    Read("PortInfo", kLeafPort,
         absl::StrFormat("partition_enforcement_inbound=%d partition_enforcement_outbound=%d",
                         enforced == "both" || enforced == "in",
                         enforced == "both" || enforced == "out"));
  }

  void ChooseLimits() {
    Read("PortInfo", kTrunkPort, "operational_vls=" + Choose("max_op_vls", 1, 4));
    AskForPath("", "rate=" + Choose("max_rate_enum", 3, 4));
  }

  void ChooseQos() {
    Set("qos", "TRUE");
    // An option with no kind of port in its name stands for every kind that has none of its own.
    const bool names_adapters = random_.Chance(1, 2);
    ChooseLanes(names_adapters ? "qos_ca_" : "qos_", kAdapter);
    ChooseLanes(names_adapters && random_.Chance(1, 2) ? "qos_" : "qos_swe_", kTrunkPort);
    ChoosePolicy();
  }

  void ChooseLanes(const std::string& prefix, Place place) {
    Read("PortInfo", place, "vl_high_limit=" + Choose(prefix + "high_limit", 0, 255));
    for (const auto& [table, block] : {std::pair("vlarb_low", 1), std::pair("vlarb_high", 3)}) {
      const std::array<uint64_t, 4> entries{random_.Below(8), random_.Between(1, 255),
                                            random_.Below(8), random_.Below(256)};
      Set(prefix + table,
          absl::StrFormat("%d:%d,%d:%d", entries[0], entries[1], entries[2], entries[3]));
      Read("VLArbitrationTable", place,
           absl::StrFormat("vl_weight_pairs=hex:%02x%02x%02x%02x", entries[0], entries[1],
                           entries[2], entries[3]),
           block << 16);
    }
    std::vector<uint64_t> lanes(16);
    for (uint64_t& lane : lanes) lane = random_.Below(8);
    Set(prefix + "sl2vl", absl::StrJoin(lanes, ","));
    Read("SLtoVLMappingTable", place, "sl_to_vl=hex:" + absl::StrJoin(lanes, ""), 1 << 8);
  }

  void ChoosePolicy() {
    // The level's SL, MTU, rate and lifetime, then the SLs of a protocol and of all else.
    const std::array<uint64_t, 6> values{random_.Below(8),      random_.Between(1, 5),
                                         random_.Between(2, 7), random_.Between(8, 20),
                                         random_.Below(8),      random_.Below(8)};
    struct Case {
      const char* rule;
      const char* query;
    };
    const Case match = draft_.OneOf(
        std::vector<Case>{{"service-id: 4-6, 9", "service_id=6"},
                          {"qos-class: 2, 7-8", "qos_class=7"},
                          {"destination: one\\nservice-id: 3", "service_id=3"},
                          {"source: adapters\\nqos-class: 1", "qos_class=1"},
                          {"pkey: 0x7fff\\nservice-id: 8", "p_key=0xffff service_id=8"}});
    const Case protocol =
        draft_.OneOf(std::vector<Case>{{"sdp, port-num 7", "service_id=0x10007"},
                                       {"sdp", "service_id=0x1ffff"},
                                       {"rds", "service_id=0x10648ca"},
                                       {"iser", "service_id=0x1060cbc"},
                                       {"iser, port-num 5-9", "service_id=0x1060009"},
                                       {"any, service-id 0x51", "service_id=0x51"},
                                       {"ipoib", "p_key=0xffff"},
                                       {"any, pkey 0x7fff", "p_key=0xffff"}});
    policy_ = absl::StrFormat(
        "port-groups\\nport-group\\nname: one\\nport-name: host1/P1\\nend-port-group\\n"
        "port-group\\nname: adapters\\nnode-type: CA\\nend-port-group\\nend-port-groups\\n"
        "qos-levels\\nqos-level\\nname: x\\nsl: %d\\nmtu-limit: %d\\nrate-limit: %d\\n"
        "packet-life: %d\\nend-qos-level\\nend-qos-levels\\n"
        "qos-match-rules\\nqos-match-rule\\n%s\\nqos-level-name: x\\nend-qos-match-rule\\n"
        "end-qos-match-rules\\nqos-ulps\\n%s : %d\\ndefault : %d\\nend-qos-ulps",
        values[0], values[1], values[2], values[3], match.rule, protocol.rule, values[4],
        values[5]);
    AskForPath(match.query, absl::StrFormat("sl=%d mtu=%d rate=%d packet_life_time=%d", values[0],
                                            values[1], values[2], values[3]));
    AskForPath(protocol.query, absl::StrCat("sl=", values[4]));
    AskForPath("service_id=0x20000", absl::StrCat("sl=", values[5]));
  }

  Draft& draft_;
  sim::Random& random_;
  std::string options_;
  std::string partitions_;
  std::string policy_;
  std::vector<std::string> checks_;
};

}  // namespace

void AddCommissioning(Draft& draft) { Commissioning(draft).AddAll(); }

}  // namespace weft::scenarios
