// Ending a run's faults, and undoing what they broke. Neither takes simulated time.
#pragma once

#include "absl/status/status.h"
#include "scenarios/runner/run.h"

namespace weft::scenarios {

// Heals all faults on MADs and data, and resumes every node and ID that is paused.
void StopFaults(Run& run);

// Starts the SM of `port` again, with the options that it last had. The result is
// FAILED_PRECONDITION if none was ever started there, and otherwise that of SubnetManagers::Start.
absl::Status RestartSm(Run& run, fabric::PortRef port);

// As StopFaults. It also puts each cable back where it was at the start, boots the nodes that are
// off or have lost their adapter, and restarts the SMs that no longer run.
absl::Status Restore(Run& run);

}  // namespace weft::scenarios
