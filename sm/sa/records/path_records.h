// PathRecord: how one port reaches another, or a multicast group.
#pragma once

#include "sm/sa/multicast_groups.h"
#include "sm/sa/request.h"

namespace weft::sm::sa {

// For Get and GetTable.
Answer FindPathRecords(const Request& request, const MulticastGroups& groups);

}  // namespace weft::sm::sa
