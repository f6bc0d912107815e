// The rules of forwarding, which MADs and data share: what one node does with one packet. They only
// read the fabric; the caller moves the packet and counts a loss. They are inline because they run
// at every hop.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/strings/string_view.h"
#include "fabric/devices.h"
#include "fabric/port_counters.h"

namespace weft::fabric {

// A packet that has passed more switches is taken to be in a loop. No two ports that one SM can
// manage are this far apart.
inline constexpr uint8_t kMostSwitchesPassed = 128;

// What forwarding reads of a packet.
struct RoutingHeader {
  Lid destination;
  PKey p_key;
  // SMPs travel on VL15, which ignores partitions and needs no Active port.
  bool is_smp = false;
};

// What becomes of a packet at one node.
struct Hop {
  enum class Action : uint8_t { kLeave, kDeliver, kLose };

  static Hop Lose(PortNumber port, absl::string_view reason, mad::EventId condition,
                  std::optional<Counter> counter = {}) {
    return {Action::kLose, port, counter, reason, condition};
  }

  Action action = Action::kDeliver;
  PortNumber port = 0;  // The packet leaves by this port, or is delivered or lost at it.
  // The other members describe a loss.
  std::optional<Counter> counter;  // The counter of `port` that records it, if one does.
  absl::string_view reason;
  mad::EventId condition;  // The event that brought it about.
};

// Sends a packet out through `port`, whose number is `number`.
inline Hop HopThrough(const Port& port, PortNumber number, RoutingHeader header) {
  const auto lose = [&](absl::string_view reason, Counter counter) {
    return Hop::Lose(number, reason, port.changed_by, counter);
  };
  if (!port.link_up()) return lose("link down", Counter::kInactiveDiscards);
  if (header.is_smp) return {Hop::Action::kLeave, number};
  if (port.state() != mad::PortState::kActive) {
    return lose("port not active", Counter::kInactiveDiscards);
  }
  if (port.FiltersOut(header.p_key, mad::kPortInfo.partition_enforcement_outbound)) {
    return lose("P_Key filtered", Counter::kXmitConstraintErrors);
  }
  return {Hop::Action::kLeave, number};
}

// Returns the loss of a packet that `port` does not take in from its cable.
inline std::optional<Hop> RefusalAtEntry(const Port& port, PortNumber number,
                                         RoutingHeader header) {
  if (header.is_smp) return std::nullopt;
  if (port.state() < mad::PortState::kArmed) {
    return Hop::Lose(number, "port not active", port.changed_by);
  }
  if (port.FiltersOut(header.p_key, mad::kPortInfo.partition_enforcement_inbound)) {
    return Hop::Lose(number, "P_Key filtered", port.changed_by, Counter::kRcvConstraintErrors);
  }
  return std::nullopt;
}

// Decides the next hop of a unicast packet that is routed by LID. `at` is the port that it came in
// by, or port 0 of a switch that sends it. `switches_passed` counts the switches before this node.
inline Hop NextHop(const Devices& devices, PortRef at, RoutingHeader header,
                   size_t switches_passed) {
  const Port& entry = devices.port(at);
  if (at.port != 0) {
    if (const std::optional<Hop> refusal = RefusalAtEntry(entry, at.port, header)) return *refusal;
  }
  if (!devices.node(at.node).is_switch) {
    if (entry.Holds(header.destination)) return {Hop::Action::kDeliver, at.port};
    return Hop::Lose(at.port, "wrong LID", entry.changed_by);
  }
  const auto misroute = [&](absl::string_view reason, std::optional<Counter> counter = {}) {
    return Hop::Lose(at.port, reason, devices.RouteChangedBy(at.node, header.destination), counter);
  };
  if (switches_passed >= kMostSwitchesPassed) return misroute("forwarding loop");
  const PortNumber out = devices.tables().OutputPort(at.node, header.destination);
  if (out == kNoRoute) return misroute("no route", Counter::kDlidMappingErrors);
  if (!devices.HasPort(at.node, out)) {
    return misroute("no such port", Counter::kDlidMappingErrors);
  }
  const Port& exit = devices.port({at.node, out});
  if (out != 0) return HopThrough(exit, out, header);
  return exit.Holds(header.destination) ? Hop{Hop::Action::kDeliver, 0} : misroute("wrong LID");
}

}  // namespace weft::fabric
