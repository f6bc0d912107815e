// What administrators and the SA's clients do in a scenario that the explorer makes up.
#pragma once

#include "scenarios/explore/draft.h"

namespace weft::scenarios {

// Chooses the devices, and the settings that all SMs share.
void ChooseSubnetSettings(Draft& draft);

void AddSmStart(Draft& draft);

// `draft` must outlive `actions`.
void OfferManagement(Draft& draft, Repertoire& actions);

}  // namespace weft::scenarios
