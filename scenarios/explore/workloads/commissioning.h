// An administrator writes OpenSM's three files or lays new cables, starts the SM and reads each
// value back, as with smpquery and saquery. The rules share the readers of those files and the
// codes of rates with the SM, so only these expectations notice a mistake there.
#pragma once

#include "scenarios/explore/draft.h"

namespace weft::scenarios {

// The expectations hold on this fabric alone.
inline constexpr const char* kCommissionedFabric = "ring:switches=3";

void AddCommissioning(Draft& draft);

}  // namespace weft::scenarios
