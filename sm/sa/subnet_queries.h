// What the record families ask of the SM's picture of the subnet.
#pragma once

#include <cstdint>
#include <optional>

#include "mad/ids.h"
#include "sm/subnet.h"

namespace weft::sm::sa {

// What a port or a path can carry, as the SA's codes. Both are always valid.
struct Capacity {
  uint8_t mtu = 0;
  uint8_t rate = 0;
};

inline constexpr int kMaxPathHops = 64;

Gid GidOf(const Subnet& subnet, PortRef end_port);

// An end port answers to the subnet's prefix and to the link-local one.
std::optional<PortRef> FindGid(const Subnet& subnet, const Gid& gid);

Capacity CapacityOf(const Subnet& subnet, PortRef port);

// Follows the forwarding tables from one end port to the LID of another. Nothing if they lead
// elsewhere, or nowhere within kMaxPathHops links, as they can while they are being rewritten.
std::optional<Capacity> WalkPath(const Subnet& subnet, PortRef source, PortRef destination);

}  // namespace weft::sm::sa
