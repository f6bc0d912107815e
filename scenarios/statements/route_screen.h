// Spares `watch routes` most of its checks, each of which follows every route of the fabric.
//
// It rests on two facts. Routes over fewer cables have no loop, and no load, that routes over more
// cables lack; so one check that takes every cable for Active covers all the ports that an SM then
// activates. And a block of a table moves only the routes to its 64 LIDs.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "fabric/checks/route_check.h"
#include "fabric/route_change.h"
#include "mad/support/handle.h"
#include "scenarios/runner/run.h"

namespace weft::scenarios {

class RouteScreen {
 public:
  // What is asked of the routes. None of it may be that there is some finding.
  struct Demands {
    // Given a report for each connected part.
    std::function<bool(const std::vector<fabric::RouteReport>&)> are_met;
    bool concern_reachability = false;
    bool concern_load = false;
  };

  // `run` must outlive it, and has at most one at a time.
  RouteScreen(Run& run, Demands demands);
  RouteScreen(const RouteScreen&) = delete;
  RouteScreen& operator=(const RouteScreen&) = delete;

  // False if no change since the last call can have broken the demands.
  bool MayBeBroken();

 private:
  bool IsActiveBetweenSwitches(fabric::PortRef port) const;
  bool HasActiveCableBetweenSwitches() const;
  bool CanFollow(const fabric::RouteChange& change) const;
  bool MonitorsMeetDemands() const;
  void CheckAnew();

  Run& run_;
  const Demands demands_;
  std::vector<fabric::RouteChange> changes_ = {{}};  // Since the last call.
  bool switches_are_apart_ = false;                  // No Active cable joins two of them.

  // These are from the last check of all routes, and what has been followed since.
  std::vector<std::unique_ptr<fabric::RouteMonitor>> monitors_;
  bool are_met_ = false;
  bool has_lanes_ = false;
  uint64_t lanes_revision_ = 0;

  Handle watch_;
};

}  // namespace weft::scenarios
