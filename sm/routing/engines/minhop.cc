#include "sm/routing/engines/minhop.h"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "mad/wire/smp_attributes.h"
#include "sm/routing/channels.h"

namespace weft::sm::routing {
namespace {

constexpr uint16_t kUnreachable = std::numeric_limits<uint16_t>::max();

// The hops between every two switches.
class HopMatrix {
 public:
  explicit HopMatrix(const Graph& graph)
      : size_(graph.switches.size()), hops_(size_ * size_, kUnreachable) {
    std::vector<SwitchIndex> queue;
    for (SwitchIndex source = 0; source < size_; ++source) {
      uint16_t* hops = &hops_[source * size_];
      hops[source] = 0;
      queue.assign(1, source);
      for (size_t next = 0; next < queue.size() && queue.size() < size_; ++next) {
        const SwitchIndex from = queue[next];
        for (const Link& link : graph.switches[from].links) {
          if (hops[link.peer] != kUnreachable) continue;
          hops[link.peer] = static_cast<uint16_t>(hops[from] + 1);
          queue.push_back(link.peer);
        }
      }
    }
  }

  uint16_t Between(SwitchIndex from, SwitchIndex to) const { return hops_[from * size_ + to]; }

 private:
  size_t size_;
  std::vector<uint16_t> hops_;
};

// Makes one switch's table.
class TableBuilder {
 public:
  TableBuilder(const Graph& graph, const Channels& channels, const HopMatrix& hops,
               SwitchIndex self)
      : graph_(graph), hops_(hops), self_(self), table_(graph.top_lid.value() + 1, mad::kNoRoute) {
    for (const Channel& channel : channels.From(self)) weights_[channel.port] = channel.weight;
    load_ = weights_;
  }

  std::vector<PortNumber> Build() && {
    for (const Destination& own : graph_.switches[self_].destinations) {
      table_[own.lid.value()] = own.port;
    }
    if (!graph_.has_new_cables && !graph_.switches[self_].previous_table.empty()) {
      // A fresh table shows what each port's fair share is.
      ForEachTarget(&TableBuilder::Spread);
      fair_load_ = std::exchange(load_, weights_);
      if (!graph_.has_slower_cables && !LeavesACableIdle()) fair_load_.fill(UINT32_MAX);
      ForEachTarget(&TableBuilder::KeepPrevious);
    }
    ForEachTarget(&TableBuilder::Spread);
    return std::move(table_);
  }

 private:
  // Whether the previous table never names a port to which a fresh one leads a host.
  bool LeavesACableIdle() const {
    const Switch& self = graph_.switches[self_];
    return std::ranges::any_of(self.links, [&](const Link& link) {
      return fair_load_[link.port] > weights_[link.port] &&
             std::ranges::find(self.previous_table, link.port) == self.previous_table.end();
    });
  }

  // Calls `visit` for each other switch in reach, with `ports_` as the ports that lead nearer it.
  void ForEachTarget(void (TableBuilder::*visit)(const Switch&)) {
    for (SwitchIndex target = 0; target < graph_.switches.size(); ++target) {
      const uint16_t distance = hops_.Between(self_, target);
      ports_.clear();
      for (const Link& link : graph_.switches[self_].links) {
        if (hops_.Between(link.peer, target) < distance) ports_.push_back(link.port);
      }
      if (!ports_.empty()) (this->*visit)(graph_.switches[target]);
    }
  }

  // Gives each LID that has no route the least loaded port.
  void Spread(const Switch& target) {
    size_t cursor = ports_.size();
    uint32_t least = 0;
    for (const Destination& destination : target.destinations) {
      if (IsAlias(target, destination)) {
        RouteAlias(destination.lid.value());
        continue;
      }
      if (table_[destination.lid.value()] != mad::kNoRoute) continue;
      // Loads only grow, so the search goes on from the last choice until `least` is used up.
      while (cursor < ports_.size() && load_[ports_[cursor]] != least) ++cursor;
      if (cursor == ports_.size()) {
        const auto lighter = [&](PortNumber a, PortNumber b) { return load_[a] < load_[b]; };
        cursor = std::min_element(ports_.begin(), ports_.end(), lighter) - ports_.begin();
        least = load_[ports_[cursor]];
      }
      Assign(destination, ports_[cursor]);
    }
  }

  // It looks at the final port of the LID before, so a repaired table needs no second repair.
  void RouteAlias(uint16_t lid) {
    const PortNumber before = table_[lid - 1];
    if (table_[lid] != mad::kNoRoute && table_[lid] != before) return;
    const auto next = std::upper_bound(ports_.begin(), ports_.end(), before);
    table_[lid] = next == ports_.end() ? ports_.front() : *next;
  }

  // Leaves each LID with its previous route, or none. The limit on load moves routes onto a cable
  // that has come back, or off one that has become slower.
  void KeepPrevious(const Switch& target) {
    const absl::Span<const PortNumber> previous = graph_.switches[self_].previous_table;
    for (const Destination& destination : target.destinations) {
      const uint16_t lid = destination.lid.value();
      const PortNumber port = lid < previous.size() ? previous[lid] : mad::kNoRoute;
      table_[lid] = mad::kNoRoute;
      if (!std::binary_search(ports_.begin(), ports_.end(), port)) continue;
      if (IsAlias(target, destination)) {
        table_[lid] = port;
        continue;
      }
      // Among links of equal rate, whose weight is 1, a port may keep one route too many.
      const bool has_room = load_[port] + weights_[port] - 1 <= fair_load_[port];
      if (!IsBalanced(destination) || has_room) Assign(destination, port);
    }
  }

  // A port's further LIDs under LMC. Each takes the port after that of the LID before it.
  static bool IsAlias(const Switch& target, const Destination& destination) {
    return &destination != target.destinations.data() &&
           (&destination - 1)->port == destination.port;
  }

  void Assign(const Destination& destination, PortNumber port) {
    table_[destination.lid.value()] = port;
    if (IsBalanced(destination)) load_[port] += weights_[port];
  }

  // A switch's own LID draws next to no traffic.
  static bool IsBalanced(const Destination& destination) {
    return destination.port != 0 && destination.is_compute_node;
  }

  const Graph& graph_;
  const HopMatrix& hops_;
  const SwitchIndex self_;
  std::vector<PortNumber> table_;
  std::vector<PortNumber> ports_;
  std::array<uint32_t, 256> weights_{};  // By port, as in Channel.
  std::array<uint32_t, 256>
      load_{};  // By port: its weight times its hosts' LIDs, the next one included.
  std::array<uint32_t, 256> fair_load_{};
};

}  // namespace

Routes RouteMinHop(const Graph& graph) {
  const Channels channels(graph);
  const HopMatrix hops(graph);
  Routes routes;
  routes.tables.reserve(graph.switches.size());
  for (SwitchIndex index = 0; index < graph.switches.size(); ++index) {
    routes.tables.push_back(TableBuilder(graph, channels, hops, index).Build());
  }
  return routes;
}

}  // namespace weft::sm::routing
