// Runs a scenario from its first line to the last invariant.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "mad/events.h"
#include "scenarios/plan.h"

namespace weft::scenarios {

inline constexpr uint64_t kDefaultSeed = 1;

struct ReplayOptions {
  uint64_t seed = kDefaultSeed;
  std::vector<mad::EventSink*> sinks;
  // Called once the last line has passed, before the fabric settles and is torn down.
  std::function<void()> after_last_line;
};

struct Outcome {
  bool passed() const { return failure.empty(); }
  double simulated_seconds() const { return std::chrono::duration<double>(simulated).count(); }

  // "file:line: what was expected and what came", then indented details. Safe for a terminal.
  std::string failure;
  std::string digest;
  Duration simulated{};  // Settling and teardown included.
};

// The same plan and seed give the same events and Outcome.
Outcome Replay(const Plan& plan, const ReplayOptions& options = {});

}  // namespace weft::scenarios
