// The chain of causes that `weft run` prints under a failure. Keeping causes would slow every run
// and grow with it, so a run that fails is repeated for the purpose, which gives the same events.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "cli/run/jobs.h"
#include "scenarios/runner/replay.h"

namespace weft::cli {

// To append to the failure's text.
std::string WhyItFailed(const scenarios::Plan& plan, uint64_t seed, mad::EventId blamed);

// A run that crashes cannot be repeated by its own process. So a child is forked beforehand and
// sleeps; if a signal or a sanitizer ends a run, it repeats that run up to the last event and
// prints the chain. There may be one at a time. Without a child, a crash is simply not explained.
class CrashWitness {
 public:
  // `jobs` are the runs that may crash.
  explicit CrashWitness(const std::vector<Job>& jobs);
  CrashWitness(const CrashWitness&) = delete;
  CrashWitness& operator=(const CrashWitness&) = delete;
  ~CrashWitness();

  // Makes `options` those of the run with this number, which is about to begin.
  static void Watch(size_t run, scenarios::ReplayOptions& options);
};

}  // namespace weft::cli
