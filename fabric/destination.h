// The node that a MAD is meant for, whether or not it will get there.
#pragma once

#include <optional>

#include "fabric/devices.h"
#include "fabric/packet.h"

namespace weft::fabric {

// Returns the holder of `lid` that the tables lead to from an end port, or else its last holder.
std::optional<NodeId> HolderOf(const Devices& devices, PortRef from, Lid lid);

// A directed path follows the cables, whether their links are up or down.
// REQUIRES: `packet` has yet to leave its sender.
std::optional<NodeId> DestinationOf(const Devices& devices, const Packet& packet);

}  // namespace weft::fabric
