// Carries MADs from port to port: faults at the sender, then cables and switches, a step each.
#pragma once

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "fabric/devices.h"
#include "fabric/directed_route.h"
#include "fabric/fault_list.h"
#include "fabric/hop.h"
#include "fabric/packet.h"
#include "fabric/parameters.h"
#include "fabric/recorder.h"

namespace weft::fabric {

class Network {
 public:
  // Takes over a packet that has reached the node where it ends.
  using Delivery = absl::AnyInvocable<void(Packet&)>;

  // REQUIRES: everything that is passed by reference outlives the network.
  Network(const Parameters& parameters, Recorder& recorder, Devices& devices, FaultList& faults,
          PacketPool& pool, Delivery deliver);

  // See Fabric::Transmit.
  absl::Status Transmit(PortRef from, const mad::Mad& mad, const mad::Address& to);
  // For a device's own responses and traps, which have nobody to report an error to.
  void TransmitOrDiscard(PortRef from, const mad::Mad& mad, const mad::Address& to) {
    Transmit(from, mad, to).IgnoreError();
  }

  uint64_t mads_sent() const { return mads_sent_; }

 private:
  // Each of these but Pack passes its packet on or frees it.
  Packet& Pack(PortRef from, const mad::Mad& mad, const mad::Address& to);
  void Submit(Packet& packet, const Fate& fate);
  void Launch(Packet& packet);
  void LoopBack(Packet& packet);
  void ComeBack(Packet& packet);
  void RouteFromEndPort(Packet& packet);
  void Forward(Packet& packet);
  void Leave(Packet& packet, PortNumber number);
  void Take(Packet& packet, const Hop& hop);
  void PutOnCable(Packet& packet, Port& port);
  void Arrive(Packet& packet);
  bool DiscardIfCorrupt(Packet& packet);  // It leaves the packet alone if it returns false.
  void Terminate(Packet& packet);
  void Follow(Packet& packet, const DirectedStep& step);

  Time now() const { return recorder_.queue().now(); }

  const Parameters& parameters_;
  Recorder& recorder_;
  Devices& devices_;
  FaultList& faults_;
  PacketPool& pool_;
  Delivery deliver_;
  uint64_t mads_sent_ = 0;
  mad::Event sending_{.body = mad::MadSent()};
};

}  // namespace weft::fabric
