#include "scenarios/explore/workloads/commissioning.h"

#include <infiniband/umad_sa.h>

#include <array>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"

namespace weft::scenarios {
namespace {

// The SM runs on host0. Each host is on port 1 of its switch, whose other ports form the ring.
struct NamedPort {
  const char* node;
  int port;
};
constexpr NamedPort kAdapter{"host1", 1};
constexpr NamedPort kLeafPort{"switch1", 1};
constexpr NamedPort kTrunkPort{"switch1", 2};

struct PortOption {
  const char* name;
  uint64_t least, most;
  NamedPort place;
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

// The codes are those of PortInfo and PathRecord. The data rate is in Mb/s, after line encoding.
struct Cable {
  const char* rate;
  int width, speed, extended_speed, path_rate;
  int64_t data_rate;
};

constexpr auto kCables = std::to_array<Cable>({
    {"1xSDR", 1, 1, 0, 2, 2'000},     {"4xSDR", 2, 1, 0, 3, 8'000},
    {"12xSDR", 8, 1, 0, 4, 24'000},   {"1xDDR", 1, 2, 0, 5, 4'000},
    {"4xDDR", 2, 2, 0, 6, 16'000},    {"12xDDR", 8, 2, 0, 8, 48'000},
    {"4xQDR", 2, 4, 0, 7, 32'000},    {"8xQDR", 4, 4, 0, 9, 64'000},
    {"12xQDR", 8, 4, 0, 10, 96'000},  {"4xFDR10", 2, 4, 0, 7, 40'000},
    {"1xFDR", 1, 4, 1, 11, 13'636},   {"2xFDR", 16, 4, 1, 19, 27'273},
    {"4xFDR", 2, 4, 1, 12, 54'545},   {"8xFDR", 4, 4, 1, 13, 109'091},
    {"12xFDR", 8, 4, 1, 14, 163'636}, {"1xEDR", 1, 4, 2, 15, 25'000},
    {"4xEDR", 2, 4, 2, 16, 100'000},  {"12xEDR", 8, 4, 2, 18, 300'000},
    {"1xHDR", 1, 4, 4, 20, 50'000},   {"4xHDR", 2, 4, 4, 17, 200'000},
    {"12xHDR", 8, 4, 4, 22, 600'000}, {"4xNDR", 2, 4, 8, 21, 400'000},
    {"8xNDR", 4, 4, 8, 23, 800'000},  {"12xNDR", 8, 4, 8, 24, 1'200'000},
});

struct RecordType {
  const char* name;
  int id;
};

constexpr auto kRecordTypes = std::to_array<RecordType>({
    {"NodeRecord", UMAD_SA_ATTR_NODE_REC},
    {"PortInfoRecord", UMAD_SA_ATTR_PORT_INFO_REC},
    {"SLtoVLMappingTableRecord", UMAD_SA_ATTR_SLVL_REC},
    {"SwitchInfoRecord", UMAD_SA_ATTR_SWITCH_INFO_REC},
    {"LinearForwardingTableRecord", UMAD_SA_ATTR_LINEAR_FT_REC},
    {"MulticastForwardingTableRecord", UMAD_SA_ATTR_MCAST_FT_REC},
    {"SMInfoRecord", UMAD_SA_ATTR_SM_INFO_REC},
    {"InformInfoRecord", UMAD_SA_ATTR_INFORM_INFO_REC},
    {"LinkRecord", UMAD_SA_ATTR_LINK_REC},
    {"GUIDInfoRecord", UMAD_SA_ATTR_GUID_INFO_REC},
    {"ServiceRecord", UMAD_SA_ATTR_SERVICE_REC},
    {"P_KeyTableRecord", UMAD_SA_ATTR_PKEY_TABLE_REC},
    {"VLArbitrationTableRecord", UMAD_SA_ATTR_VL_ARB_REC},
});

class Commissioning {
 public:
  explicit Commissioning(Draft& draft) : draft_(draft), random_(draft.random()) {}

  void AddAll() { random_.Chance(1, 3) ? TryCables() : TryFiles(); }

 private:
  void TryCables() {
    const Cable& cable = kCables[random_.Below(kCables.size())];
    const bool is_extended = cable.extended_speed != 0;
    Read("PortInfo", kAdapter,
         absl::StrFormat("link_width_active=%d link_speed_active=%d link_speed_supported=%d "
                         "link_speed_ext_active=%d",
                         cable.width, cable.speed, 2 * cable.speed - 1, cable.extended_speed),
         is_extended ? 1U << 31 : 0);
    AskForPath("", absl::StrCat("rate=", cable.path_rate));
    const RecordType& type = kRecordTypes[random_.Below(kRecordTypes.size())];
    Check(absl::StrFormat("query SubnAdmGetTable.%s on=host2 sa.sm_key=1", type.name),
          absl::StrFormat("SubnAdmGetTableResp.%#x mad.status=0", type.id));
    draft_.Add({"device on=* rate=", cable.rate});
    Start("");
    // 4096 bytes of data take 4122 on the wire, and so 10,000 packets take this many microseconds.
    const int64_t time = int64_t{10'000} * 4122 * 8 / cable.data_rate;
    draft_.Add({"rc a on=host1"});
    draft_.Add({"rc b on=host2 to=a"});
    draft_.Add({"post b bytes=40960000 as=w"});
    draft_.Add({absl::StrFormat("expect completion w after=%dus within=%dus", time - 2, time + 5)});
  }

  void TryFiles() {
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

    Start(absl::StrCat(" config_lines=\"", options_, "\" partition_rules=\"", partitions_, "\"",
                       policy_.empty() ? "" : " qos_rules=\"" + policy_ + "\""));
    draft_.Add({"mark"});
    draft_.Add({absl::StrFormat("expect mad SubnGet.SwitchInfo from=host0 after=%ds within=%d.001s",
                                interval - 1, interval)});
  }

  void Start(const std::string& keys) {
    draft_.Add({"sm start on=host0", keys});
    draft_.Add({"expect subnet up"});
    for (const std::string& line : checks_) draft_.Add({line});
  }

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
  void Read(absl::string_view attribute, NamedPort place, const std::string& fields,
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

  void ChooseLanes(const std::string& prefix, NamedPort place) {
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
