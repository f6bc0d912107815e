// What an administrator can choose about an SM.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "mad/agent.h"
#include "mad/ids.h"
#include "mad/support/time.h"

namespace weft::sm {

struct Options {
  // INVALID_ARGUMENT names the option that is wrong; for an engine, also the nearest right name.
  absl::Status Validate() const;

  int priority = 0;                // 0 to 15. The highest wins, and then the lowest GUID.
  std::string routing = "minhop";  // One of routing::EngineNames().
  Duration sweep_interval = std::chrono::seconds(10);
  mad::RetryPolicy smp_retry;  // 200 ms, and 3 retries.
  int window = 4;              // The most SMPs that a sweep has on the wire.
  int subnet_timeout = 18;     // 4.096 us x 2^this.
  uint64_t gid_prefix = kDefaultGidPrefix;

  // A standby polls the master this often, and takes over after so many polls show no life.
  Duration poll_interval = std::chrono::seconds(10);
  int poll_limit = 4;

  // Discover and route, but send no Set, claim nothing and answer nobody.
  bool dry_run = false;
};

}  // namespace weft::sm
