#include "scenarios/statements/route_screen.h"

#include <algorithm>
#include <utility>

#include "scenarios/invariants/judge.h"

namespace weft::scenarios {

using fabric::RouteChange;

RouteScreen::RouteScreen(Run& run, Demands demands)
    : run_(run),
      demands_(std::move(demands)),
      watch_(run.world().fabric().WatchRouteChanges(
          [this](const RouteChange& change) { changes_.push_back(change); })) {}

bool RouteScreen::MayBeBroken() {
  if (changes_.empty()) return false;
  const std::vector<RouteChange> changes = std::exchange(changes_, {});
  if (switches_are_apart_) {
    // As during a bring-up. No route can loop, or load a link, before it has left its first switch.
    switches_are_apart_ = std::ranges::none_of(changes, [&](const RouteChange& change) {
      return change.kind == RouteChange::Kind::kPortRaised && IsActiveBetweenSwitches(change.port);
    });
    if (switches_are_apart_) return false;
  } else if (std::ranges::all_of(changes, [&](const auto& change) { return CanFollow(change); })) {
    const bool were_met = are_met_;
    for (const RouteChange& change : changes) {
      if (change.kind != RouteChange::Kind::kBlock) continue;
      for (const auto& monitor : monitors_) monitor->AddBlock(change.block);
      are_met_ = MonitorsMeetDemands();
    }
    // A new finding may be one of old and new routes together, which a fresh check does not have.
    if (are_met_ == were_met) return !are_met_;
  }
  CheckAnew();
  return !are_met_;
}

bool RouteScreen::CanFollow(const RouteChange& change) const {
  if (change.kind == RouteChange::Kind::kBlock) {
    return are_met_ && !has_lanes_ && !demands_.concern_load;
  }
  // Routes on one lane have every credit loop that they would have on several.
  return change.kind == RouteChange::Kind::kPortRaised && !demands_.concern_reachability &&
         (!has_lanes_ || lanes_revision_ == run_.judge().sm_claims().lanes_revision());
}

void RouteScreen::CheckAnew() {
  const SmClaims& claims = run_.judge().sm_claims();
  const Cables cables = demands_.concern_reachability ? Cables::kActive : Cables::kUp;
  monitors_.clear();
  has_lanes_ = false;
  lanes_revision_ = claims.lanes_revision();
  claims.ForEachPart([&](const Part& part, fabric::LaneOfRoute lane_of) {
    has_lanes_ |= lane_of != nullptr;
    monitors_.push_back(MonitorPart(run_.judge().evidence(), part, std::move(lane_of), cables));
  });
  are_met_ = MonitorsMeetDemands();
  switches_are_apart_ = !demands_.concern_reachability && !HasActiveCableBetweenSwitches();
}

bool RouteScreen::MonitorsMeetDemands() const {
  std::vector<fabric::RouteReport> reports;
  reports.reserve(monitors_.size());
  for (const auto& monitor : monitors_) reports.push_back(monitor->report());
  return demands_.are_met(reports);
}

bool RouteScreen::IsActiveBetweenSwitches(fabric::PortRef port) const {
  const fabric::Fabric& fabric = run_.world().fabric();
  const fabric::Port& near = fabric.port(port);
  return near.peer && near.state() == mad::PortState::kActive &&
         fabric.topology().node(port.node).is_switch() &&
         fabric.topology().node(near.peer->node).is_switch();
}

bool RouteScreen::HasActiveCableBetweenSwitches() const {
  const std::vector<fabric::NodeSpec>& nodes = run_.world().fabric().topology().nodes();
  for (uint32_t node = 0; node < nodes.size(); ++node) {
    for (int port = 1; port <= nodes[node].port_count(); ++port) {
      if (IsActiveBetweenSwitches({NodeId(node), static_cast<PortNumber>(port)})) return true;
    }
  }
  return false;
}

}  // namespace weft::scenarios
