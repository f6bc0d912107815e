// What the record families ask of the SM's picture of the subnet.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "mad/ids.h"
#include "sm/sa/request.h"
#include "sm/subnet.h"

namespace weft::sm::sa {

// What a port or a path can carry. The MTU and rate are the SA's codes, and always valid.
struct Capacity {
  uint8_t mtu = 0;
  uint8_t rate = 0;
  uint16_t service_levels = 0;  // A bit for each SL that no SL-to-VL table on the way drops.
};

inline constexpr int kMaxPathHops = 64;

Gid GidOf(const Subnet& subnet, PortRef end_port);

// An end port answers to the subnet's prefix and to the link-local one.
bool HasLocalPrefix(const Subnet& subnet, const Gid& gid);
std::optional<PortRef> FindGid(const Subnet& subnet, const Gid& gid);

// The end ports that the requester may see, by LID: all of them, or the one that holds `lid`.
std::vector<PortRef> VisibleEndPorts(const Request& request, std::optional<Lid> lid);

// The ports that go by the LID of `end_port`: itself, or all of a switch's that could be read,
// except those that face an adapter which the requester may not see.
std::vector<PortRef> PortsUnder(const Request& request, PortRef end_port);

// What the port's own link carries. Its MTU is NeighborMTU, which may be below the port's MTUCap.
Capacity CapacityOfLink(const Subnet& subnet, PortRef port);

// Whether an end port's driver can be expected to know this code for a rate. The codes above that
// of 300 Gb/s came with 2x links, HDR and NDR, and a port from before them refuses a path with one.
bool KnowsRate(const Subnet& subnet, PortRef end_port, uint8_t rate);

// Mellanox's first adapter, which is faster with an MTU of 1024 than with 2048.
bool IsTavor(const Node& node);

// Follows the forwarding tables from one end port to `dlid`, a LID of another. Nothing if they lead
// elsewhere, or nowhere within kMaxPathHops links, as they can while they are being rewritten.
std::optional<Capacity> WalkPath(const Subnet& subnet, PortRef source, Lid dlid);

}  // namespace weft::sm::sa
