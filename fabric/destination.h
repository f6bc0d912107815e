// The node that a MAD is meant for, whether or not it will get there.
#pragma once

#include <optional>

#include "fabric/hardware.h"
#include "fabric/packet.h"

namespace weft::fabric {

// Where a packet's path through switches ends as a loop. No two ports that one SM can manage are
// this far apart.
inline constexpr uint8_t kMostSwitchesPassed = 128;

// The holder that the tables lead to from an end port, or else the last one.
std::optional<NodeId> HolderOf(const Hardware& hardware, PortRef from, Lid lid);

// `packet` has yet to leave its sender. Directed paths follow the cables, up or down.
std::optional<NodeId> DestinationOf(const Hardware& hardware, const Packet& packet);

}  // namespace weft::fabric
