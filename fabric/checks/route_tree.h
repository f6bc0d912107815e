// Where the tables take packets for one LID. Routes to it merge and never part, so each switch is
// looked at once, however many sources there are.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "fabric/checks/switch_graph.h"
#include "fabric/topology/forwarding_tables.h"

namespace weft::fabric {

class RouteTree {
 public:
  struct Step {
    Channel channel = 0;
    PortNumber port = 0;  // That of the channel.
    SwitchIndex next = kNotASwitch;
    int switches = 0;  // On the route from here, this one included; 0 if it does not deliver.
  };

  // Both must outlive it. It keeps copies of the tables' entries, until ForgetTables.
  RouteTree(const SwitchGraph& graph, const ForwardingTables& tables)
      : graph_(graph), tables_(tables), steps_(graph.switch_count()) {}

  // Starts anew, for packets to `lid` that should leave the switches by `exit`.
  void Reset(Lid lid, std::optional<Channel> exit);
  void ForgetTables() { copies_ = {}; }
  // Whether packets from `start` arrive.
  bool Follow(SwitchIndex start);

  // Those followed that deliver, each after the one that it forwards to.
  const std::vector<SwitchIndex>& delivering() const { return delivering_; }
  const Step& step(SwitchIndex index) const { return steps_[index]; }
  // The circles that were entered.
  const std::vector<std::vector<Channel>>& loops() const { return loops_; }

 private:
  enum class Visit : uint8_t { kNotYet, kOnPath, kDone };

  // One block of each switch's table, side by side. In the tables themselves each switch's entry
  // for a LID is on another page of memory, and reading those would take most of a check's time.
  struct BlockCopy {
    std::optional<size_t> number;
    std::vector<PortNumber> entries;  // By switch, and then by LID.
  };

  const BlockCopy& CopyOf(size_t block);
  void RecordLoopFrom(SwitchIndex first);

  const SwitchGraph& graph_;
  const ForwardingTables& tables_;
  std::array<BlockCopy, 4> copies_;
  const PortNumber* ports_ = nullptr;  // The first switch's entry for the LID, in one of those.
  std::optional<Channel> exit_;
  std::vector<Step> steps_;
  std::vector<Visit> visits_;
  std::vector<SwitchIndex> path_;
  std::vector<SwitchIndex> delivering_;
  std::vector<std::vector<Channel>> loops_;
};

}  // namespace weft::fabric
