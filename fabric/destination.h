// The node that a MAD is meant for, whether or not it will get there.
#pragma once

#include <optional>

#include "fabric/hardware.h"
#include "fabric/packet.h"

namespace weft::fabric {

// Where a packet's path through switches ends as a loop. No two ports that one SM can manage are
// this far apart.
inline constexpr uint8_t kMostSwitchesPassed = 128;

// `packet` has yet to leave its sender. Directed paths follow the cables, up or down. A LID leads
// to the holder that the tables reach, or else to its last holder.
std::optional<NodeId> DestinationOf(const Hardware& hardware, const Packet& packet);

}  // namespace weft::fabric
