// Takes from the last picture what a switch's PortStateChange vouches for. While that bit is clear,
// none of the switch's links has fallen or risen, so its ports, and the adapters on them, are as
// they were. That saves nearly all the SMPs of a discovery.
#pragma once

#include <vector>

#include "sm/discovery/sightings.h"
#include "sm/subnet.h"

namespace weft::sm {

// The switch in `previous` that `now` is, if what has just been read of it shows no change.
const Node* FindUnchangedSwitch(const Subnet& previous, const Node& now);

// Fills in the ports of the switch `index`, and adds the adapters behind them. Returns the ports
// that lead elsewhere, or to something that does not fit, and so must still be followed.
std::vector<PortRef> ReuseSwitch(const Subnet& previous, const Node& before, NodeIndex index,
                                 Subnet& subnet, Sightings& sightings);

// For such a port: notes its cable and returns true, if the switch behind it has been found.
bool ReuseCable(const Subnet& previous, PortRef from, const Subnet& subnet, Sightings& sightings);

}  // namespace weft::sm
