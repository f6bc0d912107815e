// What the modelled devices hold when they are switched on.
#pragma once

#include "fabric/capabilities.h"
#include "fabric/topology/topology.h"
#include "mad/ids.h"
#include "mad/wire/smp_attributes.h"

namespace weft::fabric {

// The port has no LID, and is Down and polling. A base port 0 is always Active, and an enhanced one
// starts in Init.
mad::PortInfo PowerOnPortInfo(const NodeSpec& node, const NodeCapabilities& of_node,
                              PortNumber number, const PortCapabilities& of_port);

mad::SwitchInfo PowerOnSwitchInfo(const NodeCapabilities& capabilities);

}  // namespace weft::fabric
