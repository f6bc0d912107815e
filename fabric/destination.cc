#include "fabric/destination.h"

#include "fabric/directed_route.h"
#include "fabric/hop.h"

namespace weft::fabric {
namespace {

inline std::optional<PortRef> AcrossCable(const Devices& devices, NodeId node, PortNumber port) {
  if (!devices.HasPort(node, port)) return std::nullopt;
  return devices.port({node, port}).peer;
}

std::optional<NodeId> EndOfDirectedPath(const Devices& devices, PortRef start, bool is_sender,
                                        const mad::Mad& smp) {
  uint8_t hop_pointer = smp.Get(mad::kSmp.hop_pointer);
  for (std::optional<PortRef> at = start; at; is_sender = false) {
    const DirectedStep step =
        NextStep(smp, hop_pointer, {devices.node(at->node).is_switch, is_sender, at->port});
    switch (step.action) {
      case DirectedStep::Action::kDiscard:
        return std::nullopt;
      case DirectedStep::Action::kDeliver:
        return at->node;
      case DirectedStep::Action::kRouteByLid:
        return HolderOf(devices, *at, step.lid);
      case DirectedStep::Action::kLeave:
        at = AcrossCable(devices, at->node, step.port);
        hop_pointer = step.hop_pointer;
        break;
    }
  }
  return std::nullopt;
}

}  // namespace

// Asking the tables first tells apart the holders of a LID that two SMs have both given out.
std::optional<NodeId> HolderOf(const Devices& devices, PortRef from, Lid lid) {
  std::optional<PortRef> at = from;
  for (unsigned hops = 0; at && hops <= kMostSwitchesPassed; ++hops) {
    if (devices.port(devices.EndPort(*at)).Holds(lid)) return at->node;
    const bool is_switch = devices.node(at->node).is_switch;
    if (!is_switch && hops > 0) break;
    at = AcrossCable(devices, at->node,
                     is_switch ? devices.tables().OutputPort(at->node, lid) : at->port);
  }
  return devices.LastHolder(lid);
}

[[gnu::flatten]] std::optional<NodeId> DestinationOf(const Devices& devices, const Packet& packet) {
  if (packet.is_directed() && StartsDirected(packet.mad)) {
    return EndOfDirectedPath(devices, packet.at, /*is_sender=*/true, packet.mad);
  }
  const std::optional<NodeId> holder = HolderOf(devices, packet.at, packet.destination_lid);
  if (!holder || !packet.is_directed()) return holder;
  return EndOfDirectedPath(devices, {*holder, 0}, /*is_sender=*/false, packet.mad);
}

}  // namespace weft::fabric
