// What the modelled devices hold when they are switched on.
#pragma once

#include <cstdint>

#include "fabric/topology/topology.h"
#include "mad/ids.h"
#include "mad/wire/smp_attributes.h"

namespace weft::fabric {

inline constexpr uint16_t kLinearTableEntries = kLastUnicastLid.value() + 1;
inline constexpr uint16_t kMulticastTableEntries = 4096;
// The P_Keys that a switch's external port can enforce.
inline constexpr uint16_t kEnforcedPKeys = 32;

// Down and polling, with no LID. A switch's port 0 is a base port 0, and always Active.
mad::PortInfo PowerOnPortInfo(const NodeSpec& node, PortNumber number);

mad::SwitchInfo PowerOnSwitchInfo();

}  // namespace weft::fabric
