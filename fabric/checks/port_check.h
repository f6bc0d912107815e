// Findings that need no forwarding table. Every string is one line, and safe to print.
#pragma once

#include <string>
#include <vector>

#include "absl/types/span.h"
#include "fabric/topology/topology.h"

namespace weft::fabric {

// Returns at most kMaxFindings lines such as "host1:1 and host2:1 both hold LID 9". Each port of
// `end_ports` holds the whole range that its LMC gives it.
std::vector<std::string> FindDuplicateLids(const Topology& topology,
                                           absl::Span<const PortRef> end_ports);

struct SlowLink {
  PortRef end;
  std::string text;  // "a:7 to b:7 runs at 1xSDR, beside cables at 4xEDR".
};

// Returns the cables that are slower than is usual at one of their switches, slowest first. Cables
// to hosts are compared with each other, and so are those between switches.
std::vector<SlowLink> FindSlowLinks(const Topology& topology);

}  // namespace weft::fabric
