#include "fabric/destination.h"

#include "fabric/directed_route.h"
#include "fabric/hop.h"

namespace weft::fabric {
namespace {

inline std::optional<PortRef> AcrossCable(const Hardware& hardware, NodeId node, PortNumber port) {
  if (!hardware.HasPort(node, port)) return std::nullopt;
  return hardware.port({node, port}).peer;
}

std::optional<NodeId> EndOfDirectedPath(const Hardware& hardware, PortRef start, bool is_sender,
                                        const mad::Mad& smp) {
  uint8_t hop_pointer = smp.Get(mad::kSmp.hop_pointer);
  for (std::optional<PortRef> at = start; at; is_sender = false) {
    const DirectedStep step =
        NextStep(smp, hop_pointer, {hardware.node(at->node).is_switch, is_sender, at->port});
    switch (step.action) {
      case DirectedStep::Action::kDiscard:
        return std::nullopt;
      case DirectedStep::Action::kDeliver:
        return at->node;
      case DirectedStep::Action::kRouteByLid:
        return HolderOf(hardware, *at, step.lid);
      case DirectedStep::Action::kLeave:
        at = AcrossCable(hardware, at->node, step.port);
        hop_pointer = step.hop_pointer;
        break;
    }
  }
  return std::nullopt;
}

}  // namespace

// Asking the tables first tells apart the holders of a LID that two SMs have both given out.
std::optional<NodeId> HolderOf(const Hardware& hardware, PortRef from, Lid lid) {
  std::optional<PortRef> at = from;
  for (unsigned hops = 0; at && hops <= kMostSwitchesPassed; ++hops) {
    if (hardware.port(hardware.EndPort(*at)).Holds(lid)) return at->node;
    const bool is_switch = hardware.node(at->node).is_switch;
    if (!is_switch && hops > 0) break;
    at = AcrossCable(hardware, at->node,
                     is_switch ? hardware.tables().OutputPort(at->node, lid) : at->port);
  }
  return hardware.LastHolder(lid);
}

[[gnu::flatten]] std::optional<NodeId> DestinationOf(const Hardware& hardware,
                                                     const Packet& packet) {
  if (packet.is_directed() && StartsDirected(packet.mad)) {
    return EndOfDirectedPath(hardware, packet.at, /*is_sender=*/true, packet.mad);
  }
  const std::optional<NodeId> holder = HolderOf(hardware, packet.at, packet.destination_lid);
  if (!holder || !packet.is_directed()) return holder;
  return EndOfDirectedPath(hardware, {*holder, 0}, /*is_sender=*/false, packet.mad);
}

}  // namespace weft::fabric
