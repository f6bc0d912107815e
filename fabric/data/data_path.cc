#include "fabric/data/data_path.h"

#include <utility>

#include "fabric/destination.h"

namespace weft::fabric {
namespace {

DataPath LostAtEnd(DataPath path, absl::string_view reason, mad::EventId condition,
                   std::optional<Counter> counter = {}) {
  path.loss = reason;
  path.condition = condition;
  path.loss_counter = counter;
  return path;
}

// Takes the path from its end, a port that it is to leave by, to the other end of that cable.
DataPath Cross(const Hardware& hardware, DataPath path, PKey p_key) {
  const Port& out = hardware.port(path.end);
  if (!out.peer || !out.link_up()) {
    return LostAtEnd(std::move(path), "link down", out.changed_by, Counter::kXmitDiscards);
  }
  if (out.state() != mad::PortState::kActive) {
    return LostAtEnd(std::move(path), "port not active", out.changed_by, Counter::kXmitDiscards);
  }
  if (out.FiltersOut(p_key, mad::kPortInfo.partition_enforcement_outbound)) {
    return LostAtEnd(std::move(path), "P_Key filtered", out.changed_by,
                     Counter::kXmitConstraintErrors);
  }
  path.cables.push_back({path.end, *out.peer, out.link_epoch});
  path.end = *out.peer;
  const Port& in = hardware.port(path.end);
  if (in.state() < mad::PortState::kArmed)
    return LostAtEnd(std::move(path), "port not active", in.changed_by);
  if (in.FiltersOut(p_key, mad::kPortInfo.partition_enforcement_inbound)) {
    return LostAtEnd(std::move(path), "P_Key filtered", in.changed_by,
                     Counter::kRcvConstraintErrors);
  }
  return path;
}

}  // namespace

DataPath TraceData(const Hardware& hardware, PortRef from, Lid destination, PKey p_key) {
  DataPath path{.end = from};
  const Port& source = hardware.port(from);
  if (source.Holds(destination) && source.state() == mad::PortState::kActive) return path;

  path = Cross(hardware, std::move(path), p_key);
  if (IsMulticast(destination)) return path;
  while (path.loss.empty() && hardware.node(path.end.node).is_switch) {
    const mad::EventId written = hardware.RouteChangedBy(path.end.node, destination);
    if (path.cables.size() > kMostSwitchesPassed) {
      return LostAtEnd(std::move(path), "forwarding loop", written);
    }
    const PortNumber out = hardware.tables().OutputPort(path.end.node, destination);
    if (out == 0) return LostAtEnd(std::move(path), "a switch has no such QP", written);
    if (!hardware.HasPort(path.end.node, out)) {
      return LostAtEnd(std::move(path), "no route", written, Counter::kRcvSwitchRelayErrors);
    }
    path.end.port = out;
    path = Cross(hardware, std::move(path), p_key);
  }
  const Port& reached = hardware.port(path.end);
  if (!path.loss.empty() || reached.Holds(destination)) return path;
  return LostAtEnd(std::move(path), "wrong LID", reached.changed_by);
}

}  // namespace weft::fabric
