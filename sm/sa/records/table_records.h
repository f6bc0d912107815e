// The records of the tables in switches and ports, for Get and GetTable, in the order of their
// LIDs. They show what this master has written; the SA reads nothing from the devices.
#pragma once

#include "sm/sa/request.h"

namespace weft::sm::sa {

Answer FindLftRecords(const Request& request);
// A switch's blocks, up to the last that names a port.
Answer FindMftRecords(const Request& request);
Answer FindSlToVlRecords(const Request& request);
Answer FindVlArbitrationRecords(const Request& request);
// Refuses a request that is not trusted.
Answer FindPKeyTableRecords(const Request& request);
Answer FindGuidInfoRecords(const Request& request);

}  // namespace weft::sm::sa
