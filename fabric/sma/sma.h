// The Subnet Management Agent of every switch and adapter: its queue, its M_Key check, and the
// choice of attribute.
#pragma once

#include "fabric/devices.h"
#include "fabric/network.h"
#include "fabric/packet.h"
#include "fabric/parameters.h"
#include "fabric/sma/traps.h"
#include "sim/event_queue.h"

namespace weft::fabric {

class Sma {
 public:
  // All must outlive it.
  Sma(const Parameters& parameters, const sim::EventQueue& queue, Devices& devices,
      PacketPool& pool, Network& network, Traps& traps)
      : parameters_(parameters),
        queue_(queue),
        devices_(devices),
        pool_(pool),
        network_(network),
        traps_(traps) {}

  // Takes over a request or a TrapRepress that has reached its node.
  void Enqueue(Packet& packet);

 private:
  void Serve(Packet& packet);

  const Parameters& parameters_;
  const sim::EventQueue& queue_;
  Devices& devices_;
  PacketPool& pool_;
  Network& network_;
  Traps& traps_;
};

}  // namespace weft::fabric
