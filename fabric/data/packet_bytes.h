// The packets of a burst as they are on the wire.
#pragma once

#include <cstdint>
#include <vector>

#include "fabric/data/burst.h"

namespace weft::fabric {

inline constexpr uint32_t kGrhSize = 40;

// The GRH of the burst's packet `index`. REQUIRES: the burst has one.
std::vector<uint8_t> GrhOf(const Burst& burst, uint32_t index);

struct PacketStart {
  std::vector<uint8_t> bytes;  // From the LRH on.
  uint32_t length = 0;         // Of the whole packet, with both CRCs.
};

// The headers of the burst's packet `index`, and up to `payload_limit` bytes of its payload. A
// packet that fits whole has its padding, and zeros for its CRCs.
PacketStart StartOfPacket(const Burst& burst, uint32_t index, uint32_t payload_limit);

}  // namespace weft::fabric
