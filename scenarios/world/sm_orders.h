// An SM's options in the form in which the rules read them, since those may not know the SM.
#pragma once

#include "scenarios/invariants/outside/sm_directory.h"
#include "sm/config/options.h"

namespace weft::scenarios {

SmOrders OrdersIn(const sm::Options& options);

}  // namespace weft::scenarios
