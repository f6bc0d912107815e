// The engines that users have named with AddEngine. They belong to the process, so the SM never
// looks here: whoever starts an SM copies them into its options.
#pragma once

#include "sm/routing/engine_list.h"

namespace weft::sm::routing {

EnginesByName AddedEngines();

}  // namespace weft::sm::routing
