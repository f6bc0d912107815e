// What an administrator can choose about an SM. Files have been read by the time that these options
// exist, so the SM opens none itself.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "mad/agent.h"
#include "mad/ids.h"
#include "mad/support/time.h"
#include "sm/config/partition_config.h"

namespace weft::mad {
struct TableDump;
}  // namespace weft::mad

namespace weft::sm {

class LidStore;    // sm/config/lid_store.h
struct QosPolicy;  // sm/config/qos_policy.h

namespace routing {
class Engine;
}  // namespace routing

// The lanes of one kind of port. What is left empty comes from QosOptions::all, or else is OpenSM's
// default.
struct QosProfile {
  struct Weight {
    uint8_t vl = 0;
    uint8_t weight = 0;
  };

  std::optional<uint8_t> max_vls;
  std::optional<uint8_t> high_limit;
  std::vector<uint8_t> sl_to_vl;  // By SL; those beyond its end take VL 0.
  std::vector<Weight> low_priority;
  std::vector<Weight> high_priority;
};

struct QosOptions {
  // Otherwise the ports' tables are written only if the routes need more than one lane.
  bool enabled = false;
  QosProfile all;
  QosProfile adapters;
  QosProfile routers;
  QosProfile switch_port0;
  QosProfile switch_ports;

  // Which SL, MTU and rate the SA gives a path. Null if there is no policy, or QoS is not enabled.
  std::shared_ptr<const QosPolicy> policy;
  // Whether one Set writes the SL-to-VL tables of many ports, on the switches that support it.
  bool use_optimized_sl_to_vl = false;
};

// What the ports of a link may train to, as PortInfo codes it. 0 leaves a port as it is, and each
// default means all that the port supports.
struct LinkOptions {
  int speeds = 15;           // LinkSpeedEnabled.
  int extended_speeds = 31;  // LinkSpeedExtEnabled; 30 turns them off.
  int widths = 255;          // LinkWidthEnabled.
};

// How the SA answers. The comments give OpenSM's names where they differ.
struct SaOptions {
  // The code of the highest rate that hosts understand, or nothing for no limit (max_rate_enum).
  std::optional<int> max_rate;
  // Whether the fields that a join gives must agree with the group (mcgroup_join_validation).
  bool validate_joins = true;
  // Whether a new IPoIB group must agree with its partition's broadcast group
  // (ipoib_mcgroup_creation_validation).
  bool validate_ipoib_groups = true;
  // Whether IPv6 solicited-node groups share one MLID (consolidate_ipv6_snm_req).
  bool consolidate_ipv6_solicited_nodes = false;
  // Whether a port that leaves the subnet loses its subscriptions and services.
  bool drop_event_subscriptions = true;
  // Whether paths to and from a Tavor adapter prefer an MTU of 1024 (enable_quirks).
  bool enable_quirks = false;
};

struct Options {
  // INVALID_ARGUMENT names the option that is wrong; for an engine, also the nearest right name.
  absl::Status Validate() const;
  // The same, but for the routing engines, whose tables can take long to read.
  absl::Status ValidateAllButRouting() const;

  int priority = 0;              // 0 to 15. The highest wins, and then the lowest GUID.
  std::string routing = "auto";  // Engines to try in turn, with commas; may hold no_fallback.
  Duration sweep_interval = std::chrono::seconds(10);
  mad::RetryPolicy smp_retry;  // 200 ms, and 3 retries.
  int window = 4;              // The most SMPs that a sweep has on the wire.
  int subnet_timeout = 18;     // 4.096 us x 2^this.
  uint64_t gid_prefix = kDefaultGidPrefix;
  int lmc = 0;                         // Each adapter's port gets 2^this LIDs.
  bool lmc_on_enhanced_port0 = false;  // Whether a switch's enhanced port 0 gets as many.

  std::string lfts_file;                       // Where `lfts` came from.
  std::shared_ptr<const mad::TableDump> lfts;  // The tables of the `file` engine, or null.
  std::vector<Guid> root_guids;  // For the engines that rank switches; empty lets them choose.
  std::vector<Guid> compute_node_guids;  // The ports of cn_guid_file; empty means every adapter.
  // Users' own engines, by name. They must outlive the SM.
  std::map<std::string, const routing::Engine*, std::less<>> added_engines;

  MKey m_key;                   // Given to every end port, and carried by every SMP.
  int m_key_protect_bits = 0;   // 0: Sets need the key; 1: and Gets hide it; 2, 3: Gets need it.
  int m_key_lease_seconds = 0;  // 0 is for ever.
  bool m_key_lookup = true;     // Whether a port that shows another M_Key is addressed with that.
  uint64_t sm_key = 1;          // An SM that shows another is ignored. OpenSM's default.
  uint64_t sa_key = 1;          // Makes a request to the SA trusted. The same.

  std::vector<Partition> partitions = DefaultPartitions();
  bool partitions_are_given = false;  // Whether an administrator's rules gave them.
  bool keep_p_key_indexes = true;     // Otherwise a new master lays every table out afresh.
  bool allow_both_p_keys = false;     // Otherwise Membership::kBoth is kFull.
  // Whether the switch port in front of an adapter drops the packets of other partitions.
  bool enforce_inbound = true;
  bool enforce_outbound = true;

  QosOptions qos;
  int max_operational_vls = 5;  // As PortInfo codes it: 1, 2, 4, 8 or 15 data VLs.
  int sm_sl = 0;                // The SL on which ports reach the SM and SA.

  // Lifetimes, each 4.096 us x 2^this. They break a credit loop, and little else.
  int switch_life_time = 18;
  int head_of_queue_life = 18;
  int head_of_queue_life_at_host = 16;  // Shorter, since a host may simply have hung.

  // A switch's port stalls a VL after it has dropped so many packets in a row.
  int vl_stall_count = 7;
  int vl_stall_count_at_host = 7;  // For a port that faces an adapter or a router.
  // The counts of errors at which a port sends trap 129 and trap 130.
  int local_phy_errors_threshold = 8;
  int overrun_errors_threshold = 8;
  LinkOptions links;

  bool multicast = true;          // Otherwise no multicast table is written, and the SA says so.
  bool use_multicast_top = true;  // Whether MulticastFDBTop is set on the switches that have it.
  SaOptions sa;

  // The timeout of a Set that writes many tables at once.
  Duration long_smp_timeout = std::chrono::milliseconds(500);

  // In a subnet of more nodes than this, a sweep that only trap 128 has asked for reads again just
  // the switches whose links have changed.
  int incremental_above_nodes = 256;

  bool sweep_on_trap = true;
  bool force_heavy_sweep = false;     // Every timed sweep is a heavy one.
  bool reassign_lids = false;         // A new master disregards the LIDs that it finds.
  bool client_reregister = true;      // Whether ports are ever asked to register again.
  bool babbling_port_policy = false;  // Disable a link whose error traps do not end.

  // A standby polls the master this often, and takes over after so many polls show no life.
  Duration poll_interval = std::chrono::seconds(10);
  int poll_limit = 4;

  // Where LIDs outlast the SM. If it is null, they do not.
  std::shared_ptr<LidStore> lid_store;
  // Whether an SM that takes over from another prefers stored LIDs to those that the ports hold.
  bool honor_stored_lids = false;

  // What the log calls nodes in place of their own descriptions, by node GUID.
  std::map<Guid, std::string> node_names;

  // Whether the SM may replace partitions, a prefix or an LMC that the subnet holds and these
  // options do not name. If it may not and finds any, it sends no Set and asks for no handover.
  bool reconfigure = true;

  // Discover and route, but send no Set, claim nothing and answer nobody.
  bool dry_run = false;
};

}  // namespace weft::sm
