#include "scenarios/world/sm_orders.h"

#include <memory>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "scenarios/invariants/outside/sm/orders.h"
#include "sm/config/qos_policy.h"

namespace weft::scenarios {
namespace {

reference::PartitionOrders OrdersOfPartition(const sm::Partition& partition, bool allows_both) {
  using Ports = sm::Partition::Ports;
  reference::PartitionOrders orders{
      partition.name, partition.number, partition.sl, {}, partition.groups};
  for (const sm::Partition::Member& member : partition.members) {
    reference::PartitionOrders::Member& copy = orders.members.emplace_back();
    if (member.ports == Ports::kOne) copy.guid = member.guid;
    if (member.ports == Ports::kAllCas) copy.node_type = mad::NodeType::kCa;
    if (member.ports == Ports::kAllSwitches) copy.node_type = mad::NodeType::kSwitch;
    if (member.ports == Ports::kAllRouters) copy.node_type = mad::NodeType::kRouter;
    copy.is_sm_port = member.ports == Ports::kSelf;
    copy.is_full = member.membership != sm::Membership::kLimited;
    copy.is_also_limited = allows_both && member.membership == sm::Membership::kBoth;
    copy.takes_index0 = member.takes_index0;
  }
  return orders;
}

reference::LaneOrders OrdersOfLanes(const sm::QosProfile& profile) {
  reference::LaneOrders orders{profile.max_vls, profile.high_limit, profile.sl_to_vl};
  for (const auto [vl, weight] : profile.low_priority) orders.low.emplace_back(vl, weight);
  for (const auto [vl, weight] : profile.high_priority) orders.high.emplace_back(vl, weight);
  return orders;
}

reference::QosRuleOrders::Test TestOf(const sm::NumberSet& numbers) {
  if (numbers.empty()) return nullptr;
  return [numbers](uint64_t number) { return numbers.Contains(number); };
}

reference::QosRuleOrders OrdersOfQosRule(const sm::QosPolicy& policy,
                                         const sm::QosMatchRule& rule) {
  const auto ports_of = [&](const std::vector<size_t>& indexes) {
    std::vector<reference::QosRuleOrders::Ports> groups;
    for (const size_t index : indexes) {
      const sm::PortGroup& group = policy.groups[index];
      groups.push_back({TestOf(group.guids), TestOf(group.partitions), group.partition_names,
                        group.port_names, group.node_types, group.has_sm_port});
    }
    return groups;
  };
  const sm::QosLevel& level = policy.levels[rule.level];
  return {.sources = ports_of(rule.source_groups),
          .destinations = ports_of(rule.destination_groups),
          .service_ids = TestOf(rule.service_ids),
          .qos_classes = TestOf(rule.qos_classes),
          .partitions = TestOf(rule.partitions),
          .sl = level.sl,
          .mtu_limit = level.mtu_limit,
          .rate_limit = level.rate_limit,
          .packet_life = level.packet_life,
          .usable_partitions = TestOf(level.partitions)};
}

reference::Settings SettingsIn(const sm::Options& options) {
  reference::Settings settings{.routing = absl::AsciiStrToLower(options.routing),
                               .reads_route_files = options.lfts != nullptr ||
                                                    !options.root_guids.empty() ||
                                                    !options.compute_node_guids.empty(),
                               .lmc = options.lmc,
                               .lmc_on_enhanced_port0 = options.lmc_on_enhanced_port0,
                               .may_move_lids = options.reassign_lids || options.honor_stored_lids,
                               .gid_prefix = options.gid_prefix,
                               .m_key = options.m_key,
                               .m_key_protection = options.m_key_protect_bits,
                               .m_key_lease = options.m_key_lease_seconds,
                               .sm_sl = options.sm_sl,
                               .subnet_timeout = options.subnet_timeout,
                               .keeps_key_indexes = options.keep_p_key_indexes,
                               .enforces_inbound = options.enforce_inbound,
                               .enforces_outbound = options.enforce_outbound,
                               .max_op_vls = options.max_operational_vls,
                               .has_qos = options.qos.enabled,
                               .all_lanes = OrdersOfLanes(options.qos.all),
                               .adapter_lanes = OrdersOfLanes(options.qos.adapters),
                               .router_lanes = OrdersOfLanes(options.qos.routers),
                               .port0_lanes = OrdersOfLanes(options.qos.switch_port0),
                               .switch_lanes = OrdersOfLanes(options.qos.switch_ports),
                               .switch_life = options.switch_life_time,
                               .hoq_life = options.head_of_queue_life,
                               .leaf_hoq_life = options.head_of_queue_life_at_host,
                               .stall_count = options.vl_stall_count,
                               .leaf_stall_count = options.vl_stall_count_at_host,
                               .phy_errors = options.local_phy_errors_threshold,
                               .overrun_errors = options.overrun_errors_threshold,
                               .widths = options.links.widths,
                               .speeds = options.links.speeds,
                               .extended_speeds = options.links.extended_speeds,
                               .has_multicast = options.multicast};
  for (const sm::Partition& partition : options.partitions) {
    settings.partitions.push_back(OrdersOfPartition(partition, options.allow_both_p_keys));
  }
  return settings;
}

reference::SubnetOrders SubnetOrdersIn(const sm::Options& options) {
  reference::SubnetOrders orders{
      .settings = SettingsIn(options),
      .smp_timeout = options.smp_retry.timeout,
      .long_smp_timeout = options.long_smp_timeout,
      .sweep_interval = options.sweep_interval,
      .poll_interval = options.poll_interval,
      .smp_retries = options.smp_retry.retries,
      .smp_window = options.window,
      .poll_limit = options.poll_limit,
      .incremental_above_nodes = static_cast<size_t>(options.incremental_above_nodes),
      .sweeps_on_traps = options.sweep_on_trap,
      .forces_heavy_sweeps = options.force_heavy_sweep,
      .disables_babblers = options.babbling_port_policy,
      .looks_up_m_keys = options.m_key_lookup,
      .may_reconfigure = options.reconfigure,
      .has_partition_rules = options.partitions_are_given,
      .sa_key = options.sa_key,
      .max_rate = options.sa.max_rate,
      .validates_joins = options.sa.validate_joins,
      .validates_ipoib_groups = options.sa.validate_ipoib_groups,
      .consolidates_solicited_nodes = options.sa.consolidate_ipv6_solicited_nodes,
      .drops_subscriptions = options.sa.drop_event_subscriptions,
      .has_quirks = options.sa.enable_quirks};
  if (const sm::QosPolicy* policy = options.qos.policy.get(); policy && options.qos.enabled) {
    for (const sm::QosMatchRule& rule : policy->rules) {
      orders.qos_rules.push_back(OrdersOfQosRule(*policy, rule));
    }
    orders.qos_rules.push_back(OrdersOfQosRule(*policy, {.level = policy->default_level}));
  }
  return orders;
}

}  // namespace

SmOrders OrdersIn(const sm::Options& options) {
  const std::vector<absl::string_view> engines = absl::StrSplit(options.routing, ',');
  return {.priority = static_cast<uint8_t>(options.priority),
          .sm_key = options.sm_key,
          .m_key = options.m_key,
          .asks_to_register = options.client_reregister,
          .has_own_partitions = options.partitions.size() != 1,
          .takes_routes_from_file = absl::c_linear_search(engines, "file"),
          .sweep_interval = options.sweep_interval,
          .takeover_time = options.poll_interval * (options.poll_limit + 1),
          .subnet = std::make_shared<const reference::SubnetOrders>(SubnetOrdersIn(options))};
}

}  // namespace weft::scenarios
