#include "fabric/checks/multicast_turns.h"

#include <map>
#include <set>

namespace weft::fabric {

void MulticastTurns::ForEachTurn(Lid mlid, absl::FunctionRef<void(Channel, Channel)> visit) const {
  // Channels to adapters wait for nothing, so only those between switches matter.
  std::map<SwitchIndex, std::vector<Channel>> exits;
  for (const auto& [node, ports] : tables_.at(mlid)) {
    const SwitchIndex at = graph_.IndexOf(node);
    if (!is_judged_[at]) continue;
    for (const PortNumber port : ports) {
      const std::optional<Channel> channel = graph_.ChannelOf(at, port);
      if (channel && graph_.receiver(*channel) != kNotASwitch) exits[at].push_back(*channel);
    }
  }
  for (const auto& [at, channels] : exits) {
    for (const Channel in : channels) {
      const auto onward = exits.find(graph_.receiver(in));
      if (onward == exits.end()) continue;
      for (const Channel out : onward->second) {
        if (graph_.sender(out).port != graph_.arrival_port(in)) visit(in, out);
      }
    }
  }
}

void MulticastTurns::AddTo(ChannelDependencies& dependencies, Lid mlid) const {
  ForEachTurn(mlid, [&](Channel in, Channel out) { dependencies.Add(in, out); });
}

std::vector<Channel> MulticastTurns::FindCircle(Lid mlid) const {
  ChannelDependencies own(graph_);
  AddTo(own, mlid);
  return own.FindCycle();
}

std::vector<Lid> MulticastTurns::GroupsThatClose(const std::vector<Channel>& cycle,
                                                 const ChannelDependencies& unicast,
                                                 const std::vector<Lid>& groups) const {
  std::set<std::pair<Channel, Channel>> unexplained;
  for (size_t i = 0; i < cycle.size(); ++i) {
    const Channel next = cycle[(i + 1) % cycle.size()];
    if (!unicast.Has(cycle[i], next)) unexplained.emplace(cycle[i], next);
  }
  std::vector<Lid> culprits;
  for (const Lid mlid : groups) {
    const size_t before = unexplained.size();
    ForEachTurn(mlid, [&](Channel in, Channel out) { unexplained.erase({in, out}); });
    if (unexplained.size() < before) culprits.push_back(mlid);
    if (unexplained.empty()) break;
  }
  return culprits;
}

}  // namespace weft::fabric
