// What a modelled device is able to do. Unlike its settings, these outlast a loss of power.
#pragma once

#include <cstddef>
#include <cstdint>

#include "mad/ids.h"

namespace weft::fabric {

// The largest tables that a port can be given.
inline constexpr size_t kPKeysPerPort = 64;
inline constexpr size_t kMostArbitrationEntries = 64;

struct PortCapabilities {
  friend bool operator==(const PortCapabilities&, const PortCapabilities&) = default;

  uint8_t mtu_cap = 5;              // As PortInfo codes it: 256 to 4096 bytes are 1 to 5.
  uint8_t vl_cap = 4;               // As PortInfo codes it: 1, 2, 4, 8 or 15 data VLs are 1 to 5.
  uint8_t arbitration_entries = 8;  // At each priority. A port with one data VL has no table.

  // These two apply to end ports only.
  bool requires_grh = false;  // As a virtual function, it sends no MAD from QP1 without a GRH.
  bool sm_disabled = false;   // It shows IsSMDisabled.
};

struct NodeCapabilities {
  friend bool operator==(const NodeCapabilities&, const NodeCapabilities&) = default;

  uint16_t p_keys = kPKeysPerPort;  // The entries of each end port's table; at least 1.

  // The rest apply to switches only.
  uint16_t enforced_p_keys = 32;  // The entries of each external port's table.
  uint16_t linear_entries = kLastUnicastLid.value() + 1;  // At least 1.
  uint16_t multicast_entries = 4096;
  bool enhanced_port0 = false;
  bool optimized_sl_to_vl = true;
};

}  // namespace weft::fabric
