// Between the SM's picture and the routing engines, which know only graphs.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "sm/config/options.h"
#include "sm/routing/engine.h"
#include "sm/routing/engine_list.h"
#include "sm/routing/route_keeper.h"
#include "sm/subnet.h"

namespace weft::sm {

// As in routing::Routes.
struct RoutingOutcome {
  std::string engine;
  std::string reason;
  bool deadlock_free = false;
  int lanes = 0;
};

// Routes the pictures of one SM, sweep after sweep. The routes depend on GUIDs, ports, rates and
// earlier tables, and never on where the SM sits or on the order of discovery.
class Router {
 public:
  // INVALID_ARGUMENT if the options name an unknown engine, or `file` without its tables.
  static absl::StatusOr<Router> Create(const Options& options);

  // If a routing option has changed, the next routes are made afresh. An error changes nothing.
  absl::Status Reload(const Options& options);

  // Puts a forwarding table, the SLs of its paths and its multicast uplinks into each known switch
  // of `subnet`, whose LIDs must be assigned. It sends nothing. `previous`, which may be null or
  // `&subnet`, holds the tables that the switches have now.
  absl::StatusOr<RoutingOutcome> Route(const Options& options, const Subnet* previous,
                                       Subnet& subnet);

  // For an SM that is no longer master. It will next meet tables that another has written.
  void Forget() { keeper_.Forget(); }

 private:
  // The options that bear on routes.
  struct Policy {
    friend bool operator==(const Policy&, const Policy&) = default;

    std::string engines;
    routing::EngineInputs inputs;
    std::vector<Guid> compute_nodes;  // Sorted.
  };

  Router(Policy policy, routing::RouteKeeper keeper)
      : policy_(std::move(policy)), keeper_(std::move(keeper)) {}

  static Policy PolicyOf(const Options& options);

  Policy policy_;
  routing::RouteKeeper keeper_;
};

}  // namespace weft::sm
