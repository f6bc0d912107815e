#include "fabric/data/data_path.h"

#include <utility>

#include "fabric/destination.h"

namespace weft::fabric {
namespace {

DataPath LostAtEnd(DataPath path, absl::string_view reason, std::optional<Counter> counter = {}) {
  path.loss = reason;
  path.loss_counter = counter;
  return path;
}

// Takes the path from its end, a port that it is to leave by, to the other end of that cable.
DataPath Cross(const Hardware& hardware, DataPath path, PKey p_key) {
  const Port& out = hardware.port(path.end);
  if (!out.peer || !out.link_up()) {
    return LostAtEnd(std::move(path), "link down", Counter::kXmitDiscards);
  }
  if (out.state() != mad::PortState::kActive) {
    return LostAtEnd(std::move(path), "port not active", Counter::kXmitDiscards);
  }
  if (out.FiltersOut(p_key, mad::kPortInfo.partition_enforcement_outbound)) {
    return LostAtEnd(std::move(path), "P_Key filtered", Counter::kXmitConstraintErrors);
  }
  path.cables.push_back({path.end, *out.peer, out.link_epoch});
  path.end = *out.peer;
  const Port& in = hardware.port(path.end);
  if (in.state() < mad::PortState::kArmed) return LostAtEnd(std::move(path), "port not active");
  if (in.FiltersOut(p_key, mad::kPortInfo.partition_enforcement_inbound)) {
    return LostAtEnd(std::move(path), "P_Key filtered", Counter::kRcvConstraintErrors);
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
    if (path.cables.size() > kMostSwitchesPassed) {
      return LostAtEnd(std::move(path), "forwarding loop");
    }
    const PortNumber out = hardware.tables().OutputPort(path.end.node, destination);
    if (out == 0) return LostAtEnd(std::move(path), "a switch has no such QP");
    if (!hardware.HasPort(path.end.node, out)) {
      return LostAtEnd(std::move(path), "no route", Counter::kRcvSwitchRelayErrors);
    }
    path.end.port = out;
    path = Cross(hardware, std::move(path), p_key);
  }
  if (!path.loss.empty() || hardware.port(path.end).Holds(destination)) return path;
  return LostAtEnd(std::move(path), "wrong LID");
}

}  // namespace weft::fabric
