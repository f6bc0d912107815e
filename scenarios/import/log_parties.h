// Who the clients in an OpenSM log are. A MAD dump gives no address, but a record may.
#pragma once

#include <cstddef>

#include "scenarios/import/report.h"

namespace weft::scenarios {

// Indices into the parties of a log's report.
inline constexpr size_t kLogAuthor = 0;
inline constexpr size_t kFirstLogClient = 1;

// Adds a party for each port that a record names, and makes it the sender of the requests that it
// makes for itself. The first client sends all other requests.
// REQUIRES: every MAD of `report` passes between the two parties above.
void FindLogParties(Report& report);

}  // namespace weft::scenarios
