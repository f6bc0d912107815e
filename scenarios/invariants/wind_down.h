// The end of every run: what must hold once faults stop, and that nothing is left after.
#pragma once

#include <chrono>

#include "absl/status/status.h"
#include "scenarios/runner/run.h"

namespace weft::scenarios {

inline constexpr Duration kSettlingTime = std::chrono::seconds(120);

// Heals MAD faults, resumes what is paused and allows kSettlingTime after the last delayed MAD. The
// fabric must have converged by then, or, if an SM was told to sweep or poll more slowly than that,
// once it has had its time. Links and power stay as they are.
absl::Status Settle(Run& run);

// Stops all actors, which destroys all IDs, and drains the queue. No ID, timer, QP or MAD may be
// left.
absl::Status TearDown(Run& run);

// Sends Get(SMInfo) from its own port to each SM that does not report its state, as `sminfo -D 0`
// would. The directory overhears the answers. Returns whether there was any to ask.
bool AskSilentSms(Run& run);

}  // namespace weft::scenarios
