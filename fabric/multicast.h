// Where the switches' multicast tables, as they are now, take the copies of one packet.
#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "fabric/fabric.h"
#include "mad/ids.h"

namespace weft::fabric {

struct MulticastReach {
  struct Arrival {
    PortRef port;         // An end port. Checking the P_Key and finding the QPs is up to it.
    unsigned cables = 0;  // How many the copy crossed.
  };

  std::vector<Arrival> arrivals;  // Nearest first. The sender is one only if a loop leads back.
  std::vector<PortRef> exits;     // The ports that a copy left through, each once.
  // Whether some switch got the packet twice, so that the tables are no tree. Copies that multiply
  // or circle are followed over each cable only once in each direction.
  bool loops = false;
};

// `from` is an end port. A switch copies a packet to each port of its MLID's mask but the one that
// it came in by; ports that are not Active, or that filter out `p_key`, lose their copy.
MulticastReach TraceMulticast(const Fabric& fabric, PortRef from, Lid mlid,
                              PKey p_key = kDefaultPKey);
// The same, but it asks `is_lost` about each copy that leaves by a port, and follows it no further
// if that is true.
MulticastReach TraceMulticast(const Fabric& fabric, PortRef from, Lid mlid, PKey p_key,
                              absl::FunctionRef<bool(PortRef exit)> is_lost);

}  // namespace weft::fabric
