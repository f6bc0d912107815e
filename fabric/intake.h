// What an end port does with a MAD that has reached it: checks its keys, and hands it to the SMA
// or to the node's software.
#pragma once

#include "absl/strings/string_view.h"
#include "fabric/devices.h"
#include "fabric/network.h"
#include "fabric/packet.h"
#include "fabric/recorder.h"
#include "fabric/sma/sma.h"

namespace weft::fabric {

class Intake {
 public:
  // REQUIRES: everything that is passed in outlives the intake.
  Intake(Recorder& recorder, Devices& devices, PacketPool& pool, Network& network, Sma& sma)
      : recorder_(recorder), devices_(devices), pool_(pool), network_(network), sma_(sma) {}

  // Takes the packet over.
  void Receive(Packet& packet);

 private:
  void PassUp(Packet& packet, PortRef end, const mad::Address& from);

  Recorder& recorder_;
  Devices& devices_;
  PacketPool& pool_;
  Network& network_;
  Sma& sma_;
  mad::Event arrival_{.body = mad::MadReceived()};
};

}  // namespace weft::fabric
