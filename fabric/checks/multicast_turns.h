// The part that multicast trees take in credit loops. A switch copies a packet to each port of its
// mask but the one that it came in by, so the channel that brought it waits for all of those.
#pragma once

#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "fabric/checks/channel_dependencies.h"
#include "fabric/checks/route_check.h"
#include "fabric/checks/switch_graph.h"

namespace weft::fabric {

// Every MLID that is passed in must be one of the tables'.
class MulticastTurns {
 public:
  // `graph` and `tables` must outlive it. `is_judged` is by switch; the others make no turns.
  MulticastTurns(const SwitchGraph& graph, const MulticastTables& tables,
                 std::vector<bool> is_judged)
      : graph_(graph), tables_(tables), is_judged_(std::move(is_judged)) {}

  void AddTo(ChannelDependencies& dependencies, Lid mlid) const;

  // Returns the channels round which the group's packets run for ever, or an empty list.
  std::vector<Channel> FindCircle(Lid mlid) const;

  // Returns some of `groups` that together make the turns of `cycle` which `unicast` lacks.
  std::vector<Lid> GroupsThatClose(const std::vector<Channel>& cycle,
                                   const ChannelDependencies& unicast,
                                   const std::vector<Lid>& groups) const;

 private:
  void ForEachTurn(Lid mlid, absl::FunctionRef<void(Channel in, Channel out)> visit) const;

  const SwitchGraph& graph_;
  const MulticastTables& tables_;
  const std::vector<bool> is_judged_;
};

}  // namespace weft::fabric
