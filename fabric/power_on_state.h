// What the modelled devices hold when they are switched on.
#pragma once

#include "absl/types/span.h"
#include "fabric/capabilities.h"
#include "fabric/port.h"
#include "mad/ids.h"
#include "mad/wire/smp_attributes.h"

namespace weft::fabric {

// The port has no LID, and is Down and polling. A base port 0 is always Active, and an enhanced one
// starts in Init. `ports` are all of the node's; only their cables, rates and capabilities are
// read.
mad::PortInfo PowerOnPortInfo(bool is_switch, const NodeCapabilities& of_node,
                              absl::Span<const Port> ports, PortNumber number);

mad::SwitchInfo PowerOnSwitchInfo(const NodeCapabilities& capabilities);

}  // namespace weft::fabric
