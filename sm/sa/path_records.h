// PathRecord: how one port reaches another, or a multicast group.
#pragma once

#include <cstdint>

#include "sm/sa/multicast_groups.h"
#include "sm/sa/request.h"

namespace weft::sm::sa {

// For Get and GetTable. `subnet_timeout` is the packet lifetime of a path that leaves its port.
Answer FindPathRecords(const Request& request, const MulticastGroups& groups,
                       uint8_t subnet_timeout);

}  // namespace weft::sm::sa
