// The costs and limits of the modelled devices. docs/model.md explains each.
#pragma once

#include <chrono>
#include <cstdint>

#include "mad/support/time.h"

namespace weft::fabric {

struct Parameters {
  // From the last bit sent to the last bit received.
  Duration cable_latency = std::chrono::nanoseconds(25);
  Duration switch_latency = std::chrono::nanoseconds(100);
  // For a MAD that a port sends to itself.
  Duration loopback_latency = std::chrono::nanoseconds(500);

  Duration sma_service_time = std::chrono::microseconds(10);
  // SMPs that an SMA holds, with the one that it is serving.
  uint32_t sma_queue_limit = 32;
  Duration trap_repeat_interval = std::chrono::seconds(1);

  // MADs that wait for a paused node's software.
  uint32_t paused_mad_limit = 4096;
};

}  // namespace weft::fabric
