// Between the SM's picture and the routing engines, which know only graphs.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "sm/config/options.h"
#include "sm/routing/engine.h"
#include "sm/subnet.h"

namespace weft::sm {

// As in routing::Routes.
struct RoutingOutcome {
  std::string engine;
  std::string reason;
  bool deadlock_free = false;
  int lanes = 0;
};

// Puts a forwarding table, and the SLs of its paths, into each known switch of `subnet`, whose LIDs
// must be assigned, and sends nothing. The tables of `previous`, which may be null, are the
// engine's hint.
absl::StatusOr<RoutingOutcome> RouteSubnet(const routing::Engine& engine, const Options& options,
                                           const Subnet* previous, Subnet& subnet);

}  // namespace weft::sm
