// Runs a scenario again, to see whether it does the same.
#pragma once

#include <cstdint>
#include <string>

#include "scenarios/runner/replay.h"

namespace weft::scenarios {

// A program can take time or chance from somewhere that virtual time does not reach, and then its
// failure cannot be replayed. So if `outcome`, which has a digest, is the failure of a plan with
// programs, this runs the plan again. If that differs, the failure becomes the first difference.
void ConfirmFailure(const Plan& plan, uint64_t seed, Outcome& outcome);

}  // namespace weft::scenarios
