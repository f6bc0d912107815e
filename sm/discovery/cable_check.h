// Makes sure that a picture is still true before anything is planned from it.
//
// A switch's PortStateChange vouches for its cables only from the moment at which it is cleared. An
// SM that is not yet master may not clear it, so it reads a switch's cables first and clears the
// bit later, and would never hear of a cable that moved in between. Such a switch is "unwatched".
#pragma once

#include <memory>
#include <vector>

#include "sm/smp/smp_window.h"
#include "sm/smp/sweep_context.h"
#include "sm/subnet.h"

namespace weft::sm {

// The switches whose PortStateChange was left set by discovery, in the order of their indices.
std::vector<NodeIndex> FindUnwatchedSwitches(const Subnet& subnet);

// Clears PortStateChange on each of them.
std::unique_ptr<Job> MakePortStateChangeClearer(const SweepContext& context,
                                                const std::vector<NodeIndex>& unwatched);

// To be run after that. It probes once more each cable that had no watched switch at either end.
// One that does not lead where it did is a fault, and sets `has_changed`, which must outlive the
// job. If that is set already, nothing is probed.
std::unique_ptr<Job> MakeCableCheck(const SweepContext& context,
                                    const std::vector<NodeIndex>& unwatched, bool& has_changed);

}  // namespace weft::sm
