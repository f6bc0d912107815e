// MultiPathRecord: the paths from each of some ports to each of some others.
#pragma once

#include "sm/sa/multicast_groups.h"
#include "sm/sa/request.h"

namespace weft::sm::sa {

// For GetMulti; the answer is of PathRecords. The number of paths is shared out among the pairs of
// ports, and the independence selector is not heeded.
Answer FindMultiplePaths(const Request& request, const MulticastGroups& groups);

}  // namespace weft::sm::sa
