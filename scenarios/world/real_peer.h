// The real port and peer of a run against hardware, as the runner's statements see them.
#pragma once

#include "absl/status/status.h"
#include "mad/wire/sa_records.h"

namespace weft::scenarios {

class RealPeer {
 public:
  virtual ~RealPeer() = default;

  // From the real port to the peer.
  virtual const mad::PathRecord& path() const = 0;

  // Records `mad` as the local node's, applies the run's faults, and sends it to the peer.
  virtual absl::Status Transmit(const mad::Mad& mad) = 0;
};

}  // namespace weft::scenarios
