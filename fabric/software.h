// What runs on a node, as its device sees it.
#pragma once

#include <cstdint>

#include "mad/address.h"
#include "mad/ids.h"
#include "mad/transport.h"
#include "mad/wire/mad.h"

namespace weft::fabric {

class Software {
 public:
  enum class Verdict : uint8_t {
    kTaken,
    kNoReceiver,  // The port answers a Get or Set with "unsupported".
    kNoPendingSend,
    kQueueFull,
  };

  virtual ~Software() = default;

  // A MAD that is not for the SMA. Runs as a step of its own, so it may transmit.
  virtual Verdict OnMad(PortNumber port, const mad::Mad& mad, const mad::Address& from) = 0;

  // Runs in the middle of the change, so it may read the fabric but not act on it.
  virtual void OnPortChange(PortNumber port, mad::PortChange change) = 0;
};

}  // namespace weft::fabric
