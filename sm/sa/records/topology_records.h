// The records of nodes, ports, links and SMs, for Get and GetTable, in the order of their LIDs.
#pragma once

#include "sm/sa/request.h"

namespace weft::sm::sa {

// One for each end port.
Answer FindNodeRecords(const Request& request);
// With bit 31 of the attribute modifier, a capability mask matches each port that has its bits.
// Only a trusted request sees M_Keys.
Answer FindPortInfoRecords(const Request& request);
Answer FindSwitchInfoRecords(const Request& request);
// One for each direction of each cable.
Answer FindLinkRecords(const Request& request);
// Only a trusted request sees SM_Keys.
Answer FindSmInfoRecords(const Request& request);

}  // namespace weft::sm::sa
