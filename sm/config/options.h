// What an administrator can choose about an SM.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "mad/agent.h"
#include "mad/ids.h"
#include "mad/support/time.h"
#include "sm/config/partition_config.h"

namespace weft::sm {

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
  int lmc = 0;  // Each adapter's port gets 2^this LIDs.

  std::string lfts_file;         // The tables of the `file` engine.
  std::vector<Guid> root_guids;  // For the engines that rank switches; empty lets them choose.

  MKey m_key;                   // Given to every end port, and carried by every SMP.
  int m_key_protect_bits = 0;   // 0: Sets need the key; 1: and Gets hide it; 2, 3: Gets need it.
  int m_key_lease_seconds = 0;  // 0 is for ever.
  uint64_t sm_key = 1;          // An SM that shows another is ignored. OpenSM's default.
  uint64_t sa_key = 1;          // Makes a request to the SA trusted. The same.

  std::vector<Partition> partitions = DefaultPartitions();
  bool allow_both_p_keys = false;  // Otherwise Membership::kBoth is kFull.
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

  // In a subnet of more nodes than this, a sweep that only trap 128 has asked for reads again just
  // the switches whose links have changed.
  int recall_above_nodes = 256;

  bool sweep_on_trap = true;
  bool force_heavy_sweep = false;     // Every timed sweep is a heavy one.
  bool reassign_lids = false;         // A new master disregards the LIDs that it finds.
  bool client_reregister = true;      // Whether ports are ever asked to register again.
  bool babbling_port_policy = false;  // Disable a link whose error traps do not end.

  // A standby polls the master this often, and takes over after so many polls show no life.
  Duration poll_interval = std::chrono::seconds(10);
  int poll_limit = 4;

  // Discover and route, but send no Set, claim nothing and answer nobody.
  bool dry_run = false;
};

}  // namespace weft::sm
