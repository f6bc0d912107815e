// Shortest paths, with each switch spreading the hosts' LIDs evenly over the ports that tie. A
// previous route stays if it is still a shortest path and its port is not overloaded. It makes no
// promise about credit loops.
#pragma once

#include "sm/routing/engine.h"

namespace weft::sm::routing {

class MinHop final : public Engine {
 public:
  static constexpr absl::string_view kName = "minhop";

  absl::StatusOr<Routes> Route(const Graph& graph) const override;
};

}  // namespace weft::sm::routing
