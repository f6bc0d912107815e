// All that an administrator has asked of an SM and its SA, as plain data. The rules hold the fabric
// and the SA's answers to it. docs/sm-configuration.md says what each option means.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "mad/support/time.h"
#include "mad/wire/sa_records.h"
#include "mad/wire/smp_attributes.h"

namespace weft::scenarios::reference {

struct PartitionOrders {
  struct Member {
    friend bool operator==(const Member&, const Member&) = default;

    // It names all end ports, unless one of these three narrows it.
    std::optional<Guid> guid;
    std::optional<mad::NodeType> node_type;
    bool is_sm_port = false;

    bool is_full = false;
    bool is_also_limited = false;
    bool takes_index0 = false;
  };

  friend bool operator==(const PartitionOrders&, const PartitionOrders&) = default;

  std::string name;
  uint16_t number = 0;
  uint8_t sl = 0;
  std::vector<Member> members;
  std::vector<mad::McMemberRecord> groups;
};

// What is left empty is not given.
struct LaneOrders {
  using Weights = std::vector<std::pair<uint8_t, uint8_t>>;  // A VL and its weight.

  friend bool operator==(const LaneOrders&, const LaneOrders&) = default;

  std::optional<uint8_t> max_vls;
  std::optional<uint8_t> high_limit;
  std::vector<uint8_t> sl_to_vl;
  Weights low;
  Weights high;
};

// What the SM is to write into devices.
struct Settings {
  friend bool operator==(const Settings&, const Settings&) = default;

  std::string routing;
  bool reads_route_files = false;
  int lmc = 0;
  bool lmc_on_enhanced_port0 = false;
  bool may_move_lids = false;  // A new master need not keep those that it finds.
  uint64_t gid_prefix = 0;
  MKey m_key;
  int m_key_protection = 0;
  int m_key_lease = 0;
  int sm_sl = 0;
  int subnet_timeout = 0;

  std::vector<PartitionOrders> partitions;
  bool keeps_key_indexes = true;
  bool enforces_inbound = true;
  bool enforces_outbound = true;

  int max_op_vls = 0;
  bool has_qos = false;
  LaneOrders all_lanes, adapter_lanes, router_lanes, port0_lanes, switch_lanes;

  int switch_life = 0;
  int hoq_life = 0, leaf_hoq_life = 0;
  int stall_count = 0, leaf_stall_count = 0;
  int phy_errors = 0, overrun_errors = 0;
  int widths = 0, speeds = 0, extended_speeds = 0;
  bool has_multicast = true;
};

// One rule of a QoS policy, with the level that it gives. A test that is null is not given.
struct QosRuleOrders {
  using Test = std::function<bool(uint64_t)>;
  struct Ports {
    Test guids;
    Test partitions;
    std::set<std::string> partition_names;
    std::set<std::pair<std::string, PortNumber>> names;
    std::set<mad::NodeType> node_types;
    bool has_sm_port = false;
  };

  std::vector<Ports> sources, destinations;
  Test service_ids, qos_classes, partitions;

  uint8_t sl = 0;
  std::optional<uint8_t> mtu_limit, rate_limit, packet_life;
  Test usable_partitions;
};

struct SubnetOrders {
  // How long one SMP may stay unanswered.
  Duration smp_patience() const { return smp_timeout * (smp_retries + 1); }

  Settings settings;

  Duration smp_timeout{}, long_smp_timeout{}, sweep_interval{}, poll_interval{};
  int smp_retries = 0, smp_window = 0, poll_limit = 0;
  size_t incremental_above_nodes = 0;
  bool sweeps_on_traps = true;
  bool forces_heavy_sweeps = false;
  bool disables_babblers = false;
  bool looks_up_m_keys = true;
  bool may_reconfigure = true;
  bool has_partition_rules = false;

  uint64_t sa_key = 0;
  std::vector<QosRuleOrders> qos_rules;  // The last one matches every query.
  std::optional<int> max_rate;
  bool validates_joins = true;
  bool validates_ipoib_groups = true;
  bool consolidates_solicited_nodes = false;
  bool drops_subscriptions = true;
  bool has_quirks = false;
};

}  // namespace weft::scenarios::reference
