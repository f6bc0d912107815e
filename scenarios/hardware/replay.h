// Runs a scenario's local side on a real port, against a real peer.
#pragma once

#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "scenarios/hardware/bridge.h"
#include "scenarios/hardware/roles.h"
#include "scenarios/runner/replay.h"

namespace weft::scenarios {

// Is told, as the run reaches it, of each line that is not carried out as in simulation, and of
// what stands in for it: "file:7: left to the peer: listen server ...". Safe for a terminal.
using NoteSink = std::function<void(const std::string& note)>;

// Follows the wall clock, so the Outcome has no digest. After the last line or a failure it
// destroys the local IDs, and waits for no timewait. An error means that nothing was sent.
absl::StatusOr<Outcome> ReplayOnHardware(const Plan& plan, const Roles& roles, const RealPort& real,
                                         const ReplayOptions& options, const NoteSink& note);

}  // namespace weft::scenarios
