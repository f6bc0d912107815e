// Where the tables take packets for one LID. Routes to it merge and never part, so each switch is
// looked at once, however many sources there are.
#pragma once

#include <optional>
#include <vector>

#include "fabric/checks/switch_graph.h"
#include "fabric/topology/forwarding_tables.h"

namespace weft::fabric {

class RouteTree {
 public:
  struct Step {
    Channel channel = 0;
    SwitchIndex next = kNotASwitch;
    int switches = 0;  // On the route from here, this one included; 0 if it does not deliver.
  };

  // Both must outlive it.
  RouteTree(const SwitchGraph& graph, const ForwardingTables& tables)
      : graph_(graph), tables_(tables), steps_(graph.switch_count()) {}

  // Starts anew, for packets to `lid` that should leave the switches by `exit`.
  void Reset(Lid lid, std::optional<Channel> exit);
  // Whether packets from `start` arrive.
  bool Follow(SwitchIndex start);

  // Those followed that deliver, each after the one that it forwards to.
  const std::vector<SwitchIndex>& delivering() const { return delivering_; }
  const Step& step(SwitchIndex index) const { return steps_[index]; }
  // The circles that were entered.
  const std::vector<std::vector<Channel>>& loops() const { return loops_; }

 private:
  enum class Visit : uint8_t { kNotYet, kOnPath, kDone };

  void RecordLoopFrom(SwitchIndex first);

  const SwitchGraph& graph_;
  const ForwardingTables& tables_;
  Lid lid_;
  std::optional<Channel> exit_;
  std::vector<Step> steps_;
  std::vector<Visit> visits_;
  std::vector<SwitchIndex> path_;
  std::vector<SwitchIndex> delivering_;
  std::vector<std::vector<Channel>> loops_;
};

}  // namespace weft::fabric
