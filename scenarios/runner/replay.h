// Runs a scenario from its first line to the last invariant.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "mad/data_packet.h"
#include "mad/events.h"
#include "scenarios/invariants/rule_count.h"
#include "scenarios/runner/plan.h"

namespace weft::scenarios {

class Run;
class Scope;

inline constexpr uint64_t kDefaultSeed = 1;

// What `weft run` can do with a scenario's programs.
struct ProgramOptions {
  std::string keep;         // The folder to copy their files to.
  std::string debugged;     // The program that gdb attaches to when the run fails,
  uint32_t debug_line = 0;  // or earlier, once this line has run.
};

struct ReplayOptions {
  uint64_t seed = kDefaultSeed;
  std::vector<mad::EventSink*> sinks;
  std::vector<mad::PacketSink*> packet_sinks;
  bool with_digest = true;
  ProgramOptions programs;
  std::function<void(Run&)> before_first_line;
  // Called once the last line has passed, before the fabric settles and is torn down.
  std::function<void()> after_last_line;
  // Called while the world is still there, whether the run has passed or not.
  std::function<void()> at_end;
};

struct Outcome {
  bool passed() const { return failure.empty(); }
  double simulated_seconds() const { return std::chrono::duration<double>(simulated).count(); }

  // "file:line: what was expected and what came", then indented details. Safe for a terminal.
  std::string failure;
  uint32_t failed_line = 0;
  mad::EventId blamed;  // The event that the failure is about, if it is about one.
  std::string digest;
  Duration simulated{};          // Settling and teardown included.
  absl::Status keeping;          // Whether the programs' files could be kept.
  std::vector<RuleCount> rules;  // Every rule, in the same order for each run.
};

// The same plan and seed give the same events and Outcome.
Outcome Replay(const Plan& plan, const ReplayOptions& options = {});

// The parts of a replay that a run against hardware shares.

// Records that `line` begins; 0 stands for what follows the last.
void Announce(Run& run, uint32_t line, std::string text);
absl::Status RunStatement(const proto::Statement& statement, Scope& scope, Run& run);
// Fails, with `line` at the fault, if one that is not optional has never fired.
absl::Status CheckFaultsFired(Run& run, uint32_t& line);
// Of a run that ended with `status` at `line`.
Outcome OutcomeOf(const Plan& plan, Run& run, const absl::Status& status, uint32_t line);

}  // namespace weft::scenarios
