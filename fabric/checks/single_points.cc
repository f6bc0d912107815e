#include "fabric/checks/single_points.h"

#include <algorithm>
#include <functional>
#include <optional>

#include "fabric/checks/switch_graph.h"

namespace weft::fabric {
namespace {

// A depth-first search for bridges and articulation points, with no recursion.
class CutSearch {
 public:
  explicit CutSearch(const Topology& topology) : graph_(topology), visits_(graph_.switch_count()) {
    for (const PortRef end : topology.EndPorts()) {
      if (end.port == 0) continue;
      const SwitchIndex at = graph_.IndexOf(topology.port(end).peer->node);
      if (at != kNotASwitch) ++visits_[at].own_hosts;
    }
  }

  std::vector<SinglePointOfFailure> Run() && {
    for (SwitchIndex root = 0; root < visits_.size(); ++root) {
      if (visits_[root].order != 0) continue;
      const std::vector<SwitchIndex> part = Search(root);
      for (const SwitchIndex at : part) Report(at, visits_[root].hosts_below);
    }
    std::ranges::sort(found_, {}, &SinglePointOfFailure::place);
    std::ranges::stable_sort(found_, std::greater(), &SinglePointOfFailure::hosts);
    return std::move(found_);
  }

 private:
  struct Visit {
    uint32_t order = 0;   // When the search came here, from 1 on.
    uint32_t lowest = 0;  // The least order that a cable from here or below leads back to.
    int next_port = 1;
    std::optional<Channel> entered_by;
    bool hangs_by_one_cable = false;
    uint64_t own_hosts = 0;
    uint64_t hosts_below = 0;  // Its own are among them.
    // The hosts of the branches that are joined to the rest through this switch alone.
    uint64_t in_branches = 0;
    uint64_t in_largest_branch = 0;
  };

  // Returns the switches of the part, in the order of their visits.
  std::vector<SwitchIndex> Search(SwitchIndex root) {
    std::vector<SwitchIndex> part;
    std::vector<SwitchIndex> path;
    const auto enter = [&](SwitchIndex at, std::optional<Channel> by) {
      part.push_back(at);
      path.push_back(at);
      visits_[at].order = visits_[at].lowest = part.size();
      visits_[at].entered_by = by;
      visits_[at].hosts_below = visits_[at].own_hosts;
    };
    enter(root, std::nullopt);
    while (!path.empty()) {
      Visit& here = visits_[path.back()];
      const int port = here.next_port++;
      const std::optional<Channel> exit = graph_.ChannelOf(path.back(), port);
      if (!exit) {
        path.pop_back();
        if (!path.empty()) Return(here, visits_[path.back()]);
        continue;
      }
      const SwitchIndex far = graph_.receiver(*exit);
      const bool leads_back = here.entered_by && graph_.arrival_port(*here.entered_by) == port;
      if (far == kNotASwitch || leads_back) continue;
      if (visits_[far].order == 0) {
        enter(far, exit);
      } else {
        here.lowest = std::min(here.lowest, visits_[far].order);
      }
    }
    return part;
  }

  static void Return(Visit& child, Visit& parent) {
    parent.lowest = std::min(parent.lowest, child.lowest);
    parent.hosts_below += child.hosts_below;
    child.hangs_by_one_cable = child.lowest > parent.order;
    if (child.lowest < parent.order) return;
    parent.in_branches += child.hosts_below;
    parent.in_largest_branch = std::max(parent.in_largest_branch, child.hosts_below);
  }

  void Report(SwitchIndex at, uint64_t all_hosts) {
    const Visit& visit = visits_[at];
    const uint64_t others = all_hosts - visit.own_hosts;
    const uint64_t largest = std::max(visit.in_largest_branch, others - visit.in_branches);
    if (others > largest) found_.push_back({{graph_.node(at), 0}, others - largest});
    const uint64_t smaller_side = std::min(visit.hosts_below, all_hosts - visit.hosts_below);
    if (visit.hangs_by_one_cable && smaller_side != 0) {
      found_.push_back({graph_.sender(*visit.entered_by), smaller_side});
    }
  }

  const SwitchGraph graph_;
  std::vector<Visit> visits_;  // By switch.
  std::vector<SinglePointOfFailure> found_;
};

}  // namespace

std::vector<SinglePointOfFailure> FindSinglePointsOfFailure(const Topology& topology) {
  return CutSearch(topology).Run();
}

}  // namespace weft::fabric
