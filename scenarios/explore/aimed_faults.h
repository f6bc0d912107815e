// Chooses faults that hit what a rehearsal has shown to happen.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "fabric/topology/topology.h"
#include "scenarios/explore/fault_lines.h"
#include "scenarios/explore/rehearsal.h"

namespace weft::scenarios {

struct AimedFault {
  uint32_t stretch = 0;
  // When it strikes a node or cable. A fault on messages is set as its stretch begins.
  std::optional<Duration> after;
  std::string line;
  std::string undo;  // It is empty if there is nothing to undo.
};

struct Aim {
  FaultRange range = FaultRange::kAny;
  uint64_t count = 1;
  std::set<NodeId> spared;  // No fault takes away the software of these nodes.
};

// `draft` is of `topology`, and gives the draws. The result has fewer faults than were asked for
// only if the rehearsal offers nothing to hit.
std::vector<AimedFault> AimFaults(const Rehearsal& rehearsal, const fabric::Topology& topology,
                                  Draft& draft, const Aim& aim);

// Returns `lines`, each of which has its time, in the order of those times and with a `sleep`
// wherever time passes.
std::vector<std::string> WithSleeps(std::vector<std::pair<Duration, std::string>> lines);

}  // namespace weft::scenarios
