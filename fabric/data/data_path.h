// The path that a burst of data would take, by the switches' tables as they are now.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/strings/string_view.h"
#include "fabric/devices.h"
#include "fabric/port_counters.h"

namespace weft::fabric {

struct DataPath {
  struct Cable {
    PortRef out;
    PortRef in;
    uint32_t epoch = 0;  // Tells a link that fell and rose again from one that stayed up.
    uint8_t vl = 0;
    bool is_arbitrated = false;  // By `out`, among its VLs.

    friend bool operator==(const Cable&, const Cable&) = default;
  };

  friend bool operator==(const DataPath&, const DataPath&) = default;

  std::vector<Cable> cables;  // None for a port that sends to itself.
  PortRef end;                // Where the packets arrive, or are lost.
  absl::string_view loss;     // Why they are lost; empty if they arrive.
  std::optional<Counter> loss_counter;
  mad::EventId condition;  // The event that brought the loss about.
};

// `from` is an adapter's port. For a multicast LID the path ends after the first cable, since the
// copies part there.
DataPath TraceData(const Devices& devices, PortRef from, Lid destination, PKey p_key, uint8_t sl);

}  // namespace weft::fabric
