#include "fabric/multicast.h"

#include <deque>
#include <set>

#include "fabric/hop.h"

namespace weft::fabric {
namespace {

class Replication {
 public:
  Replication(const Fabric& fabric, Lid mlid, PKey p_key, absl::FunctionRef<bool(PortRef)> is_lost)
      : fabric_(fabric), header_{mlid, p_key}, is_lost_(is_lost) {}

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
    if (is_lost_(exit) || RefusalAtEntry(fabric_.port(*port.peer), port.peer->port, header_))
      return;
    const Copy copy{*port.peer, cables + 1};
    if (IsSwitch(copy.port.node)) {
      entering_.push_back(copy);
    } else {
      reach_.arrivals.push_back(copy);
    }
  }

  const Fabric& fabric_;
  const RoutingHeader header_;
  const absl::FunctionRef<bool(PortRef)> is_lost_;
  std::deque<Copy> entering_;  // Copies at the ports of switches.
  std::set<NodeId> switches_;
  std::set<PortRef> exits_;
  MulticastReach reach_;
};

}  // namespace

MulticastReach TraceMulticast(const Fabric& fabric, PortRef from, Lid mlid, PKey p_key) {
  return TraceMulticast(fabric, from, mlid, p_key, [](PortRef) { return false; });
}

MulticastReach TraceMulticast(const Fabric& fabric, PortRef from, Lid mlid, PKey p_key,
                              absl::FunctionRef<bool(PortRef exit)> is_lost) {
  if (!IsMulticast(mlid) || !fabric.powered(from.node)) return {};
  return Replication(fabric, mlid, p_key, is_lost).From(from);
}

}  // namespace weft::fabric
