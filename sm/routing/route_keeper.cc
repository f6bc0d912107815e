#include "sm/routing/route_keeper.h"

#include <algorithm>
#include <bitset>
#include <utility>

#include "mad/support/status_macros.h"
#include "mad/wire/smp_attributes.h"
#include "sm/routing/channels.h"
#include "sm/routing/shift_traffic.h"

namespace weft::sm::routing {
namespace {

// What one graph has that another lacks.
struct Surplus {
  bool any() const { return cables || rate || lids; }

  bool cables = false;
  bool rate = false;  // A cable that both have is faster.
  bool lids = false;
};

const Switch* FindGraphSwitch(const Graph& graph, Guid guid) {
  const auto found = std::ranges::lower_bound(graph.switches, guid, {}, &Switch::guid);
  return found != graph.switches.end() && found->guid == guid ? &*found : nullptr;
}

Surplus SurplusOf(const Graph& graph, const Graph& other) {
  const auto by_port_and_lid = [](const Destination& end) { return std::pair(end.port, end.lid); };
  const Switch absent;
  Surplus surplus;
  for (const Switch& node : graph.switches) {
    const Switch* found = FindGraphSwitch(other, node.guid);
    const Switch& twin = found != nullptr ? *found : absent;
    surplus.lids |= !std::ranges::includes(twin.destinations, node.destinations, {},
                                           by_port_and_lid, by_port_and_lid);
    for (const Link& link : node.links) {
      const auto same = std::ranges::lower_bound(twin.links, link.port, {}, &Link::port);
      if (same == twin.links.end() || same->port != link.port ||
          other.switches[same->peer].guid != graph.switches[link.peer].guid) {
        surplus.cables = true;
      } else if (link.mbps > same->mbps) {
        surplus.rate = true;
      }
    }
  }
  return surplus;
}

void StartFrom(const Graph& earlier, Graph& graph) {
  for (Switch& node : graph.switches) {
    const Switch* twin = FindGraphSwitch(earlier, node.guid);
    if (twin != nullptr) node.previous_table = twin->previous_table;
  }
  graph.has_slower_cables = SurplusOf(earlier, graph).rate;
}

// Calls `visit(switch, previous port, port in routes)` for each entry that the graph needs.
template <typename Visit>
void ForEachNeededEntry(const Graph& graph, const Routes& routes, Visit visit) {
  std::vector<uint16_t> lids;
  for (const Switch& node : graph.switches) {
    for (const Destination& end : node.destinations) lids.push_back(end.lid.value());
  }
  for (SwitchIndex at = 0; at < graph.switches.size(); ++at) {
    const absl::Span<const PortNumber> previous = graph.switches[at].previous_table;
    for (const uint16_t lid : lids) {
      visit(at, lid < previous.size() ? previous[lid] : mad::kNoRoute, routes.tables[at][lid]);
    }
  }
}

uint64_t CountRewrites(const Graph& graph, const Routes& routes) {
  uint64_t count = 0;
  ForEachNeededEntry(graph, routes, [&](SwitchIndex, PortNumber before, PortNumber now) {
    count += before != now ? 1 : 0;
  });
  return count;
}

// Whether `routes` use a cable that the previous tables name at neither end. Such a cable has come
// since those were made.
bool UsesIdleCable(const Graph& graph, const Routes& routes) {
  std::vector<std::bitset<256>> used_before(graph.switches.size());
  std::vector<std::bitset<256>> used_now(graph.switches.size());
  ForEachNeededEntry(graph, routes, [&](SwitchIndex at, PortNumber before, PortNumber now) {
    used_before[at][before] = true;
    used_now[at][now] = true;
  });
  for (SwitchIndex at = 0; at < graph.switches.size(); ++at) {
    for (const Link& link : graph.switches[at].links) {
      const bool was_used = used_before[at][link.port] || used_before[link.peer][link.peer_port];
      if (!was_used && used_now[at][link.port]) return true;
    }
  }
  return false;
}

// Moving the routes of running jobs has a cost, so a small gain is not enough, unless it ends all
// sharing of links.
bool IsClearlyBetter(const Graph& graph, const Routes& fresh, const Routes& kept) {
  const uint64_t fresh_bandwidth = EstimateShiftBandwidth(graph, fresh);
  const uint64_t kept_bandwidth = EstimateShiftBandwidth(graph, kept);
  if (fresh_bandwidth == kFullBandwidth) return kept_bandwidth < kFullBandwidth;
  return fresh_bandwidth > kept_bandwidth + kept_bandwidth / 4;
}

}  // namespace

absl::StatusOr<Routes> RouteKeeper::Route(Graph graph, const Graph& previous) {
  if (whole_ == nullptr || SurplusOf(graph, whole_->graph).any()) {
    WEFT_ASSIGN_OR_RETURN(Routes routes, RouteLargerFabric(graph, previous));
    whole_ = std::make_unique<WholeFabric>(WholeFabric{std::move(graph), routes});
    for (SwitchIndex at = 0; at < routes.tables.size(); ++at) {
      whole_->graph.switches[at].previous_table = whole_->routes.tables[at];
    }
    return routes;
  }
  const Surplus missing = SurplusOf(whole_->graph, graph);
  if (!missing.any() && graph.lanes == whole_->graph.lanes) return whole_->routes;
  // While cables are missing, a host that returns leaves the earlier repairs as they are.
  const Surplus returned = SurplusOf(graph, previous);
  const bool restores =
      returned.cables || returned.rate || (returned.lids && !missing.cables && !missing.rate);
  StartFrom(restores ? whole_->graph : previous, graph);
  return engine_->Route(graph);
}

absl::StatusOr<Routes> RouteKeeper::RouteLargerFabric(Graph& graph, const Graph& previous) const {
  if (previous.switches.empty()) return engine_->Route(graph);
  StartFrom(previous, graph);
  graph.has_new_cables = true;
  WEFT_ASSIGN_OR_RETURN(Routes fresh, engine_->Route(graph));
  const bool is_first = whole_ == nullptr;
  if (is_first) {
    if (first_tables_ == FirstTables::kReplace) return fresh;
  } else if (const Surplus gained = SurplusOf(graph, whole_->graph); gained.cables || gained.rate) {
    return fresh;
  }

  graph.has_new_cables = false;
  absl::StatusOr<Routes> kept = engine_->Route(graph);
  if (!kept.ok()) return fresh;
  const uint64_t rewrites = CountRewrites(graph, *kept);
  if (is_first) {
    const bool misses_a_cable = UsesIdleCable(graph, fresh);
    // Tables that need no repair are, as a rule, this engine's own, and a handover moves no route.
    if (rewrites == 0) {
      const bool gains = misses_a_cable && EstimateShiftBandwidth(graph, fresh) >
                                               EstimateShiftBandwidth(graph, *kept);
      return gains ? fresh : *kept;
    }
    // Those that need much were made by another engine, or for another fabric.
    if (misses_a_cable || rewrites > CountEntries(graph) / 8) return fresh;
  }
  if (CountRewrites(graph, fresh) <= rewrites || IsClearlyBetter(graph, fresh, *kept)) return fresh;
  return kept;
}

void RouteKeeper::Forget() {
  whole_.reset();
  first_tables_ = FirstTables::kKeepIfGood;
}

}  // namespace weft::sm::routing
