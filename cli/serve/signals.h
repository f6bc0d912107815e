// Signals as steps of a paced simulation.
#pragma once

#include <sys/signalfd.h>

#include <functional>
#include <initializer_list>

#include "absl/status/statusor.h"
#include "programs/time/pacer.h"

namespace weft::cli {

// Hands `signals` to `on_signal` while the Handle lives. They stay blocked after that, so that a
// second one cannot cut the cleaning up short; a child process must unblock them.
absl::StatusOr<Handle> WatchSignals(programs::Pacer& pacer, std::initializer_list<int> signals,
                                    std::function<void(const signalfd_siginfo&)> on_signal);

}  // namespace weft::cli
