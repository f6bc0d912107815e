// The Performance Management Agent of every switch and adapter. It answers at once.
#pragma once

#include "fabric/devices.h"
#include "mad/wire/mad.h"

namespace weft::fabric {

// Whether the device answers `mad` from its counters, and the node's software never sees it.
bool IsForPma(const mad::Mad& mad);

// The response to such a request, with any bytes in it, that has reached the end port `end`.
mad::Mad ServePerformance(Devices& devices, PortRef end, const mad::Mad& request);

}  // namespace weft::fabric
