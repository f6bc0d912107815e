// A change of a running fabric that may bear on where its packets go.
#pragma once

#include <cstdint>

#include "absl/functional/any_invocable.h"
#include "fabric/topology/topology.h"

namespace weft::fabric {

struct RouteChange {
  enum class Kind : uint8_t {
    kBlock,       // A block of the linear table of the switch at `port` was written.
    kPortRaised,  // `port` has become Armed or Active, so its link was up before.
    kOther,
  };

  Kind kind = Kind::kOther;
  PortRef port;
  uint32_t block = 0;
};

// Runs in the middle of the change, so it may not act on the fabric.
using RouteChangeWatcher = absl::AnyInvocable<void(const RouteChange&)>;

}  // namespace weft::fabric
