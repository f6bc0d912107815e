#include "sm/routing/balancer.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "sm/routing/next_hops.h"
#include "sm/routing/traffic.h"
#include "sm/routing/trunk_layer.h"

namespace weft::sm::routing {
namespace {

// The search for better routes ends after so many steps, or so many rounds with no gain.
constexpr uint64_t kSearchSteps = 30'000'000;
constexpr uint64_t kSearchStepsPerEntry = 8;
constexpr int kFruitlessRounds = 2;

bool HasParallelCables(const Channels& channels) {
  std::vector<SwitchIndex> last_met_from(channels.switch_count(), UINT32_MAX);
  for (ChannelId id = 0; id < channels.size(); ++id) {
    const Channel& channel = channels[id];
    if (std::exchange(last_met_from[channel.to], channel.from) == channel.from) return true;
  }
  return false;
}

class Balancer {
 public:
  Balancer(const Graph& graph, const Channels& channels, const Ranking& ranking)
      : graph_(graph),
        channels_(channels),
        hops_(channels, ranking),
        traffic_(channels, hops_),
        trunks_(channels, hops_, traffic_.loads()),
        matrix_(graph, channels),
        has_previous_(!graph.has_new_cables && matrix_.LoadPrevious()),
        turns_(channels.switch_count()),
        movable_(channels.switch_count()) {}

  std::optional<BalancedRoutes> Run(uint64_t most_displaced) && {
    for (size_t turn = 0; turn < channels_.switch_count(); ++turn) {
      RouteTo(TargetOf(turn));
      if (has_previous_ && displaced_ > most_displaced) return std::nullopt;
    }
    step_limit_ = traffic_.work() + SearchBudget();
    MendGaps();
    if (!gaps_.empty() && HasParallelCables(channels_)) SpreadMendedRoutes();
    Search();
    for (SwitchIndex target = 0; target < channels_.switch_count(); ++target) RouteAliases(target);
    const uint64_t max_load = traffic_.MaxLoad();
    return BalancedRoutes{.matrix = std::move(matrix_),
                          .max_load = max_load,
                          .optimal = max_load <= least_possible_,
                          .displaced = displaced_,
                          .is_repair = has_previous_};
  }

  RouteSample Sample() && {
    constexpr size_t kTargets = 64;
    for (size_t turn = 0; turn < std::min(kTargets, channels_.switch_count()); ++turn) {
      RouteTo(TargetOf(turn));
    }
    return {displaced_, traffic_.MaxLoad()};
  }

 private:
  // The switches whose previous route to a host is gone.
  struct Gap {
    SwitchIndex target;
    Lid lid;
    std::vector<SwitchIndex> switches;
  };

  // A mesh's targets are scattered, so that the loads so far foretell the final ones everywhere.
  SwitchIndex TargetOf(uint64_t turn) const {
    constexpr uint64_t kPrimeAboveAllCounts = 1'000'003;
    const uint64_t stride = channels_.is_large_mesh() ? kPrimeAboveAllCounts : 1;
    return static_cast<SwitchIndex>(turn * stride % channels_.switch_count());
  }

  // The more targets a mesh has, the less each adds to a load, and the less a search can improve on
  // the first routes.
  uint64_t SearchBudget() const {
    const uint64_t entries = CountEntries(graph_);
    if (has_previous_ || !channels_.is_large_mesh()) {
      return kSearchSteps + kSearchStepsPerEntry * entries;
    }
    return entries < kSearchSteps ? kSearchSteps : 0;
  }

  void RouteTo(SwitchIndex target) {
    hops_.Aim(target);
    NoteLeastPossible(target);
    std::vector<Lid> new_hosts;
    for (const LidRange& port : channels_.end_ports(target)) {
      const LidRoutes routes = matrix_[port.base];
      const bool kept_some = KeepAllowed(routes);
      if (!port.is_host) {
        FillIn(routes);
      } else if (kept_some) {
        KeepHost(port.base);
      } else {
        new_hosts.push_back(port.base);
      }
    }
    // In a mesh, a trunk would draw the traffic of most switches onto one long path.
    const bool lays_trunks = !channels_.is_large_mesh();
    if (lays_trunks && !new_hosts.empty()) trunks_.Prepare();
    for (const Lid lid : new_hosts) {
      if (lays_trunks) {
        trunks_.Lay(matrix_[lid]);
        FillIn(matrix_[lid]);
      } else {
        traffic_.LayCheapest(matrix_[lid]);
      }
      traffic_.Add(matrix_[lid]);
      movable_[target].push_back(lid);
    }
  }

  // All routes to the hosts of a switch share its cables, and so do those from them. Since a table
  // cannot tell its hosts apart, their routes to any one host leave by the same cable.
  void NoteLeastPossible(SwitchIndex target) {
    const absl::Span<const Channel> cables = channels_.From(target);
    if (cables.empty() || channels_.hosts(target) == 0) return;
    uint64_t others = 0;
    for (const SwitchIndex at : hops_.senders()) others += channels_.hosts(at);
    // A binary search for the least load under which the cables have room for all the others.
    uint64_t low = 0;
    for (uint64_t high = others * cables.front().weight; low < high;) {
      const uint64_t load = std::midpoint(low, high);
      uint64_t room = 0;
      for (const Channel& cable : cables) room += load / cable.weight;
      if (room >= others) {
        high = load;
      } else {
        low = load + 1;
      }
    }
    least_possible_ = std::max(least_possible_, low * channels_.hosts(target));
  }

  // Whether any previous entry stays.
  bool KeepAllowed(LidRoutes routes) {
    if (!has_previous_) return false;
    bool kept_some = false;
    for (SwitchIndex at = 0; at < channels_.switch_count(); ++at) {
      if (!routes.Has(at)) continue;
      if (hops_.Allows(routes[at])) {
        kept_some = true;
      } else {
        routes.Clear(at);
        ++displaced_;
      }
    }
    return kept_some;
  }

  void KeepHost(Lid lid) {
    const LidRoutes routes = matrix_[lid];
    Gap gap{hops_.target(), lid};
    for (const SwitchIndex at : hops_.senders()) {
      if (!routes.Has(at)) gap.switches.push_back(at);
    }
    if (!gap.switches.empty()) {
      FillIn(routes);
      gaps_.push_back(std::move(gap));
    }
    traffic_.Add(routes);
    if (graph_.has_slower_cables) movable_[hops_.target()].push_back(lid);
  }

  // Each switch with no route takes its fastest choices in turn.
  void FillIn(LidRoutes routes) {
    for (const SwitchIndex at : hops_.senders()) {
      if (routes.Has(at)) continue;
      const absl::Span<const ChannelId> choices = channels_.Fastest(hops_.choices(at), fastest_);
      routes.Set(
          at,
          choices[choices.size() == 1 ? 0 : turns_[at]++ % static_cast<uint32_t>(choices.size())]);
    }
  }

  // Only now is the load of all the routes that stay known.
  void MendGaps() {
    traffic_.SetScale(traffic_.MaxLoad());
    for (const Gap& gap : gaps_) {
      if (!may_search()) return;
      if (hops_.target() != gap.target) Aim(gap.target);
      traffic_.Rechoose(matrix_[gap.lid], gap.switches);
    }
  }

  // The loss of a parallel cable breaks only the entries at its ends, so its twin would take all of
  // its traffic. The routes that it carried may therefore also turn off earlier.
  void SpreadMendedRoutes() {
    for (uint64_t before = UINT64_MAX; may_search();) {
      const uint64_t max_load = traffic_.MaxLoad();
      if (max_load <= least_possible_ || max_load >= std::exchange(before, max_load)) return;
      const uint64_t limit = std::max(least_possible_, (max_load + MeanLoad()) / 2);
      traffic_.SetScale(max_load);
      for (const Gap& gap : gaps_) {
        if (hops_.target() != gap.target) Aim(gap.target);
        traffic_.RelieveThrough(matrix_[gap.lid], gap.switches, limit);
      }
    }
  }

  void Search() {
    if (std::ranges::all_of(movable_, &std::vector<Lid>::empty)) return;
    Descend(Traffic::Reach::kOneSwitch);
    // A bottleneck that nothing can cure would otherwise hide all that are smaller.
    if (const uint64_t high = MeanLoad() * 9 / 8; traffic_.MaxLoad() > high) {
      RelieveAbove(high, Traffic::Reach::kWholePath);
    }
    Descend(Traffic::Reach::kWholePath);
  }

  void Descend(Traffic::Reach reach) {
    uint64_t best = traffic_.MaxLoad();
    for (int fruitless = 0; fruitless < kFruitlessRounds && may_search();) {
      const uint64_t max_load = traffic_.MaxLoad();
      if (max_load <= least_possible_) return;
      const uint64_t goal = std::max(least_possible_, (max_load + MeanLoad()) / 2);
      // Channels just below the busiest make room for its routes.
      RelieveAbove(std::min(goal, max_load - std::max<uint64_t>(max_load / 16, 1)), reach);
      fruitless = traffic_.MaxLoad() < best ? 0 : fruitless + 1;
      best = std::min(best, traffic_.MaxLoad());
    }
  }

  uint64_t MeanLoad() const {
    const std::vector<uint64_t>& loads = traffic_.loads();
    return std::reduce(loads.begin(), loads.end(), uint64_t{0}) / std::max<size_t>(loads.size(), 1);
  }

  void RelieveAbove(uint64_t limit, Traffic::Reach reach) {
    traffic_.SetScale(traffic_.MaxLoad());
    for (SwitchIndex target = 0; target < movable_.size() && may_search(); ++target) {
      if (movable_[target].empty()) continue;
      Aim(target);
      for (const Lid lid : movable_[target]) traffic_.Relieve(matrix_[lid], limit, reach);
    }
  }

  // With LMC, each further LID of a port leaves every switch by the choice after that of the LID
  // before it.
  void RouteAliases(SwitchIndex target) {
    for (const LidRange& port : channels_.end_ports(target)) {
      for (int offset = 1; offset < port.count; ++offset) {
        if (hops_.target() != target) Aim(target);
        const LidRoutes before = matrix_[Lid(port.base.value() + offset - 1)];
        const LidRoutes routes = matrix_[Lid(port.base.value() + offset)];
        KeepAllowed(routes);
        for (const SwitchIndex at : hops_.senders()) {
          if (routes.Has(at) && !graph_.has_slower_cables) continue;
          const absl::Span<const ChannelId> choices =
              channels_.Fastest(hops_.choices(at), fastest_);
          if (routes.Has(at) && std::ranges::count(choices, routes[at]) != 0) continue;
          const size_t place = std::ranges::find(choices, before[at]) - choices.begin();
          routes.Set(at, choices[(place + 1) % choices.size()]);
        }
      }
    }
  }

  void Aim(SwitchIndex target) {
    hops_.Aim(target);
    aiming_steps_ += channels_.size() / 4;  // A step of aiming costs less than one of searching.
  }
  bool may_search() const { return traffic_.work() + aiming_steps_ < step_limit_; }

  const Graph& graph_;
  const Channels& channels_;
  NextHops hops_;
  Traffic traffic_;
  TrunkLayer trunks_;
  RouteMatrix matrix_;
  const bool has_previous_;
  std::vector<uint32_t> turns_;            // By switch.
  std::vector<std::vector<Lid>> movable_;  // By switch: its hosts whose routes may change freely.
  std::vector<Gap> gaps_;
  std::vector<ChannelId> fastest_;  // A buffer for Channels::Fastest.
  uint64_t least_possible_ = 0;
  uint64_t displaced_ = 0;
  uint64_t aiming_steps_ = 0;
  uint64_t step_limit_ = 0;
};

}  // namespace

BalancedRoutes Balance(const Graph& graph, const Channels& channels, const Ranking& ranking) {
  return *BalanceWithin(UINT64_MAX, graph, channels, ranking);
}

std::optional<BalancedRoutes> BalanceWithin(uint64_t most_displaced, const Graph& graph,
                                            const Channels& channels, const Ranking& ranking) {
  return Balancer(graph, channels, ranking).Run(most_displaced);
}

RouteSample SampleRoutes(const Graph& graph, const Channels& channels, const Ranking& ranking) {
  return Balancer(graph, channels, ranking).Sample();
}

}  // namespace weft::sm::routing
