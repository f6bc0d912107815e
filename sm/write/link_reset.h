// Takes Down the links of the adapters whose MTU or VLs must change, so that they come back in
// Init.
#pragma once

#include <memory>

#include "sm/smp/smp_window.h"
#include "sm/smp/sweep_context.h"

namespace weft::sm {

// A job that resets each link that NeedsLinkReset, reads both of its ends into the picture, and
// then runs `next`. A link that has not come back by then is a fault of the sweep.
std::unique_ptr<Job> ResetLinksBefore(const SweepContext& context, std::unique_ptr<Job> next);

}  // namespace weft::sm
