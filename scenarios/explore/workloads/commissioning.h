// An administrator writes OpenSM's three files, starts the SM and reads each value back, as with
// smpquery and saquery. The rules take an SM's orders from what it has made of those files, so only
// these expectations notice an option that is misread.
#pragma once

#include "scenarios/explore/draft.h"

namespace weft::scenarios {

// The expectations hold on this fabric alone.
inline constexpr const char* kCommissionedFabric = "ring:switches=3";

void AddCommissioning(Draft& draft);

}  // namespace weft::scenarios
