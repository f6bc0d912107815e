// What the SA's clients ask in a scenario that the explorer makes up: every record and method, with
// optional components, values at the edges, and requests that must be refused.
#pragma once

#include <cstdint>

#include "scenarios/explore/draft.h"

namespace weft::scenarios {

// Offers each kind of request in about `percent` of the seeds. `draft` must outlive `actions`.
void OfferSaRequests(Draft& draft, Repertoire& actions, uint64_t percent);

}  // namespace weft::scenarios
