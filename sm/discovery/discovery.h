// Finds the subnet by directed route, breadth first from the SM's port.
//
// A cable between switches is probed from both ends, and is left out if they disagree: that is how
// duplicate GUIDs, cables that move and nodes that lie are all caught. A node that cannot be read
// stays in the picture with no known port, and nothing is looked for behind it.
#pragma once

#include <cstdint>
#include <memory>

#include "absl/container/flat_hash_set.h"
#include "sm/discovery/sightings.h"
#include "sm/smp/smp_window.h"
#include "sm/smp/sweep_context.h"
#include "sm/subnet.h"

namespace weft::sm {

enum class DiscoveryMode : uint8_t {
  kReadOnly,
  kMaster,
  // A master that trusts `previous` where a switch shows no change; see incremental_discovery.h.
  kIncremental,
};

// Fills `context.subnet`, which must be empty. `previous` may be null, unless the mode is
// kIncremental. It serves to name nodes that have gone silent, and to prefer, of two nodes with one
// GUID, the one that was there first. `changed_switches` are read whatever they show, and must
// outlive the job. `contradictions` gets what does not fit together.
//
// On the switches of `previous`, a master clears PortStateChange before it reads the ports, so that
// no later change is missed. No other Set is sent, since a new switch may be another master's.
std::unique_ptr<Job> MakeDiscovery(const SweepContext& context, const Subnet* previous,
                                   DiscoveryMode mode,
                                   const absl::flat_hash_set<Lid>& changed_switches,
                                   Contradictions& contradictions);

}  // namespace weft::sm
