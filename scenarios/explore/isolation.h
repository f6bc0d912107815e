// Runs trials in child processes, so that a crash, a sanitizer's report or a hang is one more
// verdict and not the end of the search. The calling process must have one thread.
#pragma once

#include <cstdint>
#include <functional>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "scenarios/explore/trial.h"

namespace weft::scenarios {

// The failure of a trial that ran out of time starts with this.
inline constexpr absl::string_view kHang = "hang: the run did not end";

struct IsolationOptions {
  int jobs = 1;
  // Processor time for one trial, so that a busy machine makes no hang.
  Duration time_limit = std::chrono::seconds(20);
  // Asked several times a second. Once it is false, trials that have not ended are abandoned.
  std::function<bool()> keep_going = [] { return true; };
};

// Calls `trial` in a child for each index from `first` to `last`, and `done` here, in no fixed
// order. Fails only if a process cannot be started or runs out of memory.
absl::Status RunIsolated(uint64_t first, uint64_t last, const IsolationOptions& options,
                         absl::FunctionRef<Verdict(uint64_t)> trial,
                         absl::FunctionRef<void(uint64_t, Verdict)> done);

}  // namespace weft::scenarios
