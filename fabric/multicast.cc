#include "fabric/multicast.h"

#include <deque>
#include <set>

#include "fabric/hop.h"

namespace weft::fabric {
namespace {

class Replication {
 public:
  Replication(const Fabric& fabric, Lid mlid, PKey p_key) : fabric_(fabric), header_{mlid, p_key} {}

  MulticastReach From(PortRef sender) && {
    if (IsSwitch(sender.node)) {
      entering_.push_back({sender, 0});
    } else {
      Leave(sender, 0);
    }
    for (; !entering_.empty(); entering_.pop_front()) Replicate(entering_.front());
    return std::move(reach_);
  }

 private:
  using Copy = MulticastReach::Arrival;

  bool IsSwitch(NodeId node) const { return fabric_.topology().node(node).is_switch(); }

  void Replicate(Copy copy) {
    const NodeId node = copy.port.node;
    if (!switches_.insert(node).second) reach_.loops = true;
    for (const PortNumber number : fabric_.MulticastPorts(node, header_.destination)) {
      if (number == copy.port.port || exits_.contains({node, number})) continue;
      if (number == 0) {
        exits_.insert({node, 0});
        reach_.arrivals.push_back({{node, 0}, copy.cables});
      } else {
        Leave({node, number}, copy.cables);
      }
    }
  }

  void Leave(PortRef exit, unsigned cables) {
    const Port& port = fabric_.port(exit);
    if (HopThrough(port, exit.port, header_).action != Hop::Action::kLeave) return;
    exits_.insert(exit);
    reach_.exits.push_back(exit);
    if (RefusalAtEntry(fabric_.port(*port.peer), port.peer->port, header_)) return;
    const Copy copy{*port.peer, cables + 1};
    if (IsSwitch(copy.port.node)) {
      entering_.push_back(copy);
    } else {
      reach_.arrivals.push_back(copy);
    }
  }

  const Fabric& fabric_;
  const RoutingHeader header_;
  std::deque<Copy> entering_;  // Copies at the ports of switches.
  std::set<NodeId> switches_;
  std::set<PortRef> exits_;
  MulticastReach reach_;
};

}  // namespace

MulticastReach TraceMulticast(const Fabric& fabric, PortRef from, Lid mlid, PKey p_key) {
  if (!IsMulticast(mlid) || !fabric.powered(from.node)) return {};
  return Replication(fabric, mlid, p_key).From(from);
}

}  // namespace weft::fabric
