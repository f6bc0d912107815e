// Shortest paths, with each switch spreading the hosts' LIDs over the ports that tie, by their
// rates. A previous route stays if it is still a shortest path, unless its switch has a cable that
// is new or slower. It makes no promise about credit loops.
#pragma once

#include "sm/routing/engine.h"

namespace weft::sm::routing {

Routes RouteMinHop(const Graph& graph);

}  // namespace weft::sm::routing
