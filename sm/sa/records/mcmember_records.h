// MCMemberRecord: finding, creating, joining and leaving multicast groups. A request that is
// refused changes nothing.
#pragma once

#include "sm/sa/multicast_groups.h"
#include "sm/sa/request.h"

namespace weft::sm::sa {

// For Get and GetTable. Only a trusted request learns who the members are.
Answer FindMcMemberRecords(const Request& request, const MulticastGroups& groups);

// For Set.
Answer JoinGroup(const Request& request, MulticastGroups& groups);

// For Delete.
Answer LeaveGroup(const Request& request, MulticastGroups& groups);

}  // namespace weft::sm::sa
