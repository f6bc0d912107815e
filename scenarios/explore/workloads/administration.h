// A day in the life of a subnet's administrator. Most promises of the SM and SA fall due only once
// the subnet has settled, which the explorer's other scenarios seldom wait for. This one makes one
// change at a time, waits, and asks.
#pragma once

#include "scenarios/explore/draft.h"

namespace weft::scenarios {

// Adds all lines after the fabric's.
void AddAdministration(Draft& draft);

}  // namespace weft::scenarios
