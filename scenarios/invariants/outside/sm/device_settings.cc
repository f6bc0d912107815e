#include "scenarios/invariants/outside/sm/device_settings.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"

namespace weft::scenarios::reference {
namespace {

using fabric::PortRef;
using mad::kPortInfo;

// Keeps the first difference that it is shown.
class Differences {
 public:
  explicit Differences(const SettledSubnet& subnet) : subnet_(subnet) {}

  void Compare(PortRef port, absl::string_view what, uint64_t actual, uint64_t ordered) {
    if (actual == ordered || !first_.empty()) return;
    first_ = absl::StrFormat("%s has %s=%#x, where the options give %#x",
                             subnet_.evidence.NameOf(port), what, actual, ordered);
  }
  void Compare(PortRef port, const mad::FieldSpec& field, uint64_t ordered) {
    const uint8_t* info = subnet_.port(port).info.bytes.data();
    Compare(port, field.name, mad::ReadBits(info, field.bit_offset, field.bit_width), ordered);
  }

  std::string Take() { return std::move(first_); }

 private:
  const SettledSubnet& subnet_;
  std::string first_;
};

int VlsOfCode(int code) { return code >= 5 ? 15 : 1 << std::max(code - 1, 0); }

bool IsEnhancedPort0(const SettledSubnet& subnet, PortRef ref) {
  return ref.port == 0 && subnet.fabric().capabilities(ref.node).enhanced_port0;
}

// The ports that take link settings.
std::vector<PortRef> PortsWithLinks(const SettledSubnet& subnet) {
  std::vector<PortRef> ports = subnet.part.cabled_ports;
  for (const PortRef end : subnet.part.end_ports) {
    if (IsEnhancedPort0(subnet, end)) ports.push_back(end);
  }
  return ports;
}

// With QoS enabled: the options of the port's kind, or else the general ones, or else OpenSM's.
LaneOrders LanesOrderedFor(const SettledSubnet& subnet, PortRef ref) {
  const Settings& settings = subnet.settings();
  const mad::NodeType type = subnet.node(ref).type;
  const LaneOrders& own = type == mad::NodeType::kCa       ? settings.adapter_lanes
                          : type == mad::NodeType::kRouter ? settings.router_lanes
                          : ref.port == 0                  ? settings.port0_lanes
                                                           : settings.switch_lanes;
  LaneOrders lanes{15, 0, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 7}};
  for (uint8_t vl = 0; vl < 15; ++vl) {
    lanes.low.emplace_back(vl, vl == 0 ? 0 : 4);
    lanes.high.emplace_back(vl, vl == 0 ? 4 : 0);
  }
  for (const LaneOrders* given : {&settings.all_lanes, &own}) {
    if (given->max_vls) lanes.max_vls = given->max_vls;
    if (given->high_limit) lanes.high_limit = given->high_limit;
    if (!given->sl_to_vl.empty()) lanes.sl_to_vl = given->sl_to_vl;
    if (!given->low.empty()) lanes.low = given->low;
    if (!given->high.empty()) lanes.high = given->high;
  }
  return lanes;
}

void CompareVls(const SettledSubnet& subnet, PortRef ref, PortRef far, Differences& differences) {
  const Settings& settings = subnet.settings();
  const auto lowered = [&](int code, int most_vls) {
    while (code > 1 && VlsOfCode(code) > most_vls && VlsOfCode(code - 1) >= subnet.report.lanes) {
      --code;
    }
    return code;
  };
  const int most =
      lowered(std::min(subnet.port(ref).capabilities.vl_cap, subnet.port(far).capabilities.vl_cap),
              VlsOfCode(settings.max_op_vls));
  const int of_new_link = settings.has_qos
                              ? lowered(most, std::min(*LanesOrderedFor(subnet, ref).max_vls,
                                                       *LanesOrderedFor(subnet, far).max_vls))
                              : most;
  // A link that came up under other settings stays up, unless an option asks for another number.
  const int held = subnet.port(far).info.Get(kPortInfo.operational_vls);
  const bool any_will_do = !settings.has_qos && settings.max_op_vls == 5;
  const bool may_stay = held == most || (any_will_do && held < most);
  differences.Compare(
      ref, kPortInfo.operational_vls,
      may_stay && (subnet.has_leftovers || subnet.tally.changes > 0) ? held : of_new_link);
}

void CompareLink(const SettledSubnet& subnet, PortRef ref, Differences& differences) {
  const Settings& settings = subnet.settings();
  const fabric::Port& port = subnet.port(ref);
  const PortRef far = port.peer.value_or(ref);
  differences.Compare(ref, kPortInfo.neighbor_mtu,
                      std::min(port.capabilities.mtu_cap, subnet.port(far).capabilities.mtu_cap));
  differences.Compare(ref, kPortInfo.local_phy_errors, settings.phy_errors);
  differences.Compare(ref, kPortInfo.overrun_errors, settings.overrun_errors);
  if (settings.has_qos && port.capabilities.vl_cap > 1) {
    differences.Compare(ref, kPortInfo.vl_high_limit, *LanesOrderedFor(subnet, ref).high_limit);
  }
  const auto compare_enabled = [&](const auto& enabled, const auto& supported, int choice) {
    const int possible = choice & port.info.Get(supported);
    if (possible != 0) differences.Compare(ref, enabled, possible);
  };
  compare_enabled(kPortInfo.link_width_enabled, kPortInfo.link_width_supported, settings.widths);
  compare_enabled(kPortInfo.link_speed_enabled, kPortInfo.link_speed_supported, settings.speeds);
  if (ref.port == 0) return;

  CompareVls(subnet, ref, far, differences);
  if (subnet.Supports(ref, mad::kIsExtendedSpeedsSupported) &&
      subnet.Supports(far, mad::kIsExtendedSpeedsSupported)) {
    constexpr int kOff = 30;
    settings.extended_speeds == kOff
        ? differences.Compare(ref, kPortInfo.link_speed_ext_enabled, 0)
        : compare_enabled(kPortInfo.link_speed_ext_enabled, kPortInfo.link_speed_ext_supported,
                          settings.extended_speeds);
  }
  if (subnet.node(ref).type == mad::NodeType::kCa) return;
  const bool is_switch = subnet.node(ref).is_switch();
  const bool is_leaf = !is_switch || !subnet.node(far).is_switch();
  differences.Compare(ref, kPortInfo.hoq_life,
                      is_leaf ? settings.leaf_hoq_life : settings.hoq_life);
  if (!is_switch) return;
  differences.Compare(ref, kPortInfo.vl_stall_count,
                      is_leaf ? settings.leaf_stall_count : settings.stall_count);
}

// `table` holds nothing but `keys`, and as many of them as it has room for.
void CompareKeys(PortRef ref, absl::Span<const PKey> table, const std::vector<PKey>& keys,
                 size_t room, Differences& differences) {
  size_t held = 0;
  for (const PKey key : table) {
    if (PartitionOf(key) == 0) continue;
    ++held;
    if (std::ranges::count(keys, key) == 0 || std::ranges::count(table, key) > 1) {
      differences.Compare(ref, "a P_Key", key.value(), 0);
    }
  }
  differences.Compare(ref, "a number of P_Keys", held, std::min(keys.size(), room));
}

void CompareEnforcement(const SettledSubnet& subnet, PortRef ref, std::vector<PKey> keys,
                        Differences& differences) {
  const Settings& settings = subnet.settings();
  const std::vector<PKey> all = keys;
  std::erase_if(keys, [&](PKey key) {
    return !IsFullMember(key) && std::ranges::count(all, AsFullMember(key)) > 0;
  });
  const mad::PortInfo& info = subnet.port(ref).info;
  const bool enforces = info.Get(kPortInfo.partition_enforcement_inbound) ||
                        info.Get(kPortInfo.partition_enforcement_outbound);
  const size_t room = subnet.fabric().capabilities(ref.node).enforced_p_keys;
  if (enforces) CompareKeys(ref, subnet.port(ref).p_keys(), keys, room, differences);
  // With nothing to keep apart, a port stays as it was found.
  const auto& members = settings.partitions.front().members;
  const bool is_open = settings.partitions.size() == 1 &&
                       std::ranges::count(members, false, &PartitionOrders::Member::is_full) == 0;
  if (is_open && !enforces) return;
  const bool fits = keys.size() <= room;
  differences.Compare(ref, kPortInfo.partition_enforcement_inbound,
                      fits && settings.enforces_inbound);
  differences.Compare(ref, kPortInfo.partition_enforcement_outbound,
                      fits && settings.enforces_outbound);
}

void CompareLanes(const SettledSubnet& subnet, PortRef ref, Differences& differences) {
  const fabric::Port& port = subnet.port(ref);
  const bool has_qos = subnet.settings().has_qos;
  const LaneOrders orders = LanesOrderedFor(subnet, ref);
  const int vls = VlsOfCode(port.info.Get(kPortInfo.operational_vls));
  const int lanes = subnet.report.lanes > 1 ? subnet.report.lanes : 0;
  const bool is_switch = subnet.node(ref).is_switch();
  const int last_input = is_switch ? subnet.node(ref).port_count() : ref.port;
  for (int input = is_switch ? 0 : ref.port;
       input <= last_input && subnet.Supports(ref, mad::kIsSlMappingSupported); ++input) {
    const mad::SlToVlTable table = port.SlToVl(static_cast<PortNumber>(input));
    for (int sl = 0; sl < (has_qos ? 16 : lanes); ++sl) {
      const int vl = sl < lanes ? sl : sl < std::ssize(orders.sl_to_vl) ? orders.sl_to_vl[sl] : 0;
      differences.Compare(ref, "the VL of an SL", mad::ReadBits(table.bytes.data(), sl * 4, 4),
                          vl == 15 ? vl : vl % vls);
    }
  }
  if (!has_qos || port.capabilities.vl_cap == 1) return;
  for (const size_t priority : {0, 1}) {
    const LaneOrders::Weights& weights = priority == 0 ? orders.low : orders.high;
    const auto& table = port.tables().vl_arbitration[priority];
    for (size_t i = 0; i < port.capabilities.arbitration_entries; ++i) {
      const auto [vl, weight] = i < weights.size() ? weights[i] : std::pair<uint8_t, uint8_t>();
      differences.Compare(ref, "a VL to arbitrate", table[2 * i], vl % vls);
      differences.Compare(ref, "the weight of a VL", table[2 * i + 1], weight);
    }
  }
}

}  // namespace

std::vector<PKey> KeysOrderedFor(const SettledSubnet& subnet, PortRef end) {
  std::vector<PKey> keys;
  for (const PartitionOrders& partition : subnet.settings().partitions) {
    const bool is_default = partition.number == PartitionOf(kDefaultPKey);
    std::optional<PartitionOrders::Member> last;
    if (is_default) last = PartitionOrders::Member{};
    for (const PartitionOrders::Member& member : partition.members) {
      if (member.guid.value_or(subnet.port(end).guid) == subnet.port(end).guid &&
          member.node_type.value_or(subnet.node(end).type) == subnet.node(end).type &&
          (!member.is_sm_port || end == subnet.master)) {
        last = member;
      }
    }
    if (!last) continue;
    const PKey limited(partition.number);
    const bool is_full = last->is_full || (is_default && end == subnet.master);
    keys.insert(last->takes_index0 ? keys.begin() : keys.end(),
                is_full ? AsFullMember(limited) : limited);
    if (last->is_also_limited) keys.push_back(limited);
  }
  return keys;
}

bool HasQosTables(const SettledSubnet& subnet, PortRef port) {
  return subnet.settings().has_qos &&
         (subnet.port(port).link_up() || IsEnhancedPort0(subnet, port));
}

std::string PortSettingsProblem(const SettledSubnet& subnet) {
  const Settings& settings = subnet.settings();
  Differences differences(subnet);
  for (const PortRef end : subnet.part.end_ports) {
    const bool takes_lmc =
        end.port != 0 || (settings.lmc_on_enhanced_port0 && IsEnhancedPort0(subnet, end));
    differences.Compare(end, kPortInfo.lmc, takes_lmc ? settings.lmc : 0);
    differences.Compare(end, kPortInfo.gid_prefix, settings.gid_prefix);
    differences.Compare(end, kPortInfo.m_key, settings.m_key.value());
    differences.Compare(end, kPortInfo.m_key_protect_bits, settings.m_key_protection);
    differences.Compare(end, kPortInfo.m_key_lease_period, settings.m_key_lease);
    differences.Compare(end, kPortInfo.master_sm_sl, settings.sm_sl);
    differences.Compare(end, kPortInfo.subnet_timeout, settings.subnet_timeout);
    if (end.port != 0) continue;
    differences.Compare(end, kPortInfo.port_state, static_cast<int>(mad::PortState::kActive));
    differences.Compare(end, "life_time_value",
                        subnet.fabric().switch_info(end.node).Get(mad::kSwitchInfo.life_time_value),
                        settings.switch_life);
  }
  for (const PortRef port : PortsWithLinks(subnet)) CompareLink(subnet, port, differences);
  return differences.Take();
}

std::string PKeyProblem(const SettledSubnet& subnet) {
  Differences differences(subnet);
  for (const PortRef end : subnet.part.end_ports) {
    const fabric::Port& port = subnet.port(end);
    const std::vector<PKey> keys = KeysOrderedFor(subnet, end);
    CompareKeys(end, port.p_keys(), keys, subnet.fabric().capabilities(end.node).p_keys,
                differences);
    if ((!subnet.has_leftovers && subnet.tally.writers == 0) ||
        PartitionOf(keys.front()) != PartitionOf(kDefaultPKey)) {
      differences.Compare(end, "the P_Key at index 0", port.p_keys()[0].value(), keys[0].value());
    }
    if (port.peer && subnet.node(*port.peer).is_switch()) {
      CompareEnforcement(subnet, *port.peer, keys, differences);
    }
  }
  return differences.Take();
}

std::string LaneProblem(const SettledSubnet& subnet) {
  Differences differences(subnet);
  for (const PortRef port : PortsWithLinks(subnet)) CompareLanes(subnet, port, differences);
  return differences.Take();
}

std::string StaleRouteProblem(const SettledSubnet& subnet) {
  const fabric::ForwardingTables& tables = subnet.fabric().forwarding_tables();
  size_t longest = 0;
  for (const PortRef end : subnet.part.end_ports) {
    longest = std::max(longest, tables[end.node].size());
  }
  for (size_t number = 1; number < longest; ++number) {
    const Lid lid(number);
    if (subnet.FindLid(lid)) continue;
    for (const PortRef end : subnet.part.end_ports) {
      if (tables.OutputPort(end.node, lid) == mad::kNoRoute) continue;
      return absl::StrFormat("%s routes LID %d, which no port has", subnet.evidence.NameOf(end),
                             number);
    }
  }
  return "";
}

}  // namespace weft::scenarios::reference
