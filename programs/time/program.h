// An unmodified program on a node, in virtual time.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "fabric/fabric.h"
#include "hca_model/actor.h"
#include "programs/kernel/server.h"
#include "programs/time/debugger.h"
#include "programs/time/lock_step_pacer.h"
#include "programs/time/process.h"

namespace weft::programs {

// "SIGTERM".
std::string SignalName(int signal);

// What a program has done. It outlasts the program.
struct ProgramRecord {
  struct End {
    int status = 0;    // As a shell's: 128 more than the signal, if one ended it.
    std::string text;  // "exited with status 1"
    mad::EventId event;
  };

  // The last few lines of its output, or a sanitizer's report, as details of a failure.
  std::string LastWords() const;

  std::string name;
  std::vector<std::string> output;
  std::optional<End> end;
};

// What the programs of a run share. It must outlive them.
struct Stage {
  fabric::Fabric& fabric;
  LockStepPacer& pacer;
  Server& server;
  std::string folder;  // The run's. Its name is random, so it must not reach an event.
  // These two are given a sentence, and indented details. If `on_crash` returns true, and always
  // after `on_refusal`, the run must end; the process is kept as it is until then.
  std::function<bool(const ProgramRecord& record, const std::string& problem)> on_crash;
  std::function<void(const std::string& problem)> on_refusal;
};

// Each turn is a step, in which the process runs while its own clock moves on by a few
// microseconds. What it did takes effect in a second step, when the queue has caught up.
class Program final : public hca_model::Actor {
 public:
  // `process` has just been started, and `record` must outlive this.
  Program(Stage& stage, NodeId node, std::unique_ptr<Process> process, ProgramRecord& record);
  ~Program() override;

  void Stop() override;
  void Pause() override;
  void Resume() override;

  bool is_running() const { return process_ != nullptr && !has_failed_; }
  const ProgramRecord& record() const { return record_; }

  // The rest REQUIRE is_running(), but for the debugger's.
  void Signal(int signal);
  // From its next turn on, `seed` chooses preemptions and stalls.
  void Disturb(uint64_t seed) { process_->baton().schedule = seed; }
  // Pauses it once it has passed so many more switch points.
  void LimitWork(uint64_t switch_points);
  // The earliest deadline of its sleeps, timers and waits.
  std::optional<Time> next_timer() const;

  // Where its threads are, as details of a failure.
  std::string Stacks();
  // A sentence and details, or "" if it could still do what it should. `is_awaited` says that the
  // scenario has expected it to exit.
  std::string WhyItHangs(bool is_awaited);

  // Attaches gdb. The program's end then stops it once more, and waits until gdb has quit.
  absl::Status Debug();

 private:
  void Wake();
  void ScheduleTurn();
  void TakeTurn();
  void EndTurn();
  void ActOnReport();
  void ReadOutput();
  void AddLine(absl::string_view line);
  void RecordLoadedFiles();
  void RecordEnd(int status, std::string text, mad::Severity severity);
  void Refuse(absl::string_view what, absl::string_view details);
  void Remove();
  mad::EventId Log(mad::Severity severity, absl::string_view text);

  Stage& stage_;
  sim::EventQueue& queue_;
  const NodeId node_;
  ProgramRecord& record_;
  std::unique_ptr<Process> process_;
  std::unique_ptr<Debugger> debugger_;
  Handle changes_;
  Handle output_;
  std::string unfinished_line_;
  std::vector<std::string> recorded_files_;

  sim::EventQueue::Ticket step_ = 0;
  Time wake_ = Time::max();
  absl::Status last_turn_;
  bool is_in_turn_ = false;  // From TakeTurn to EndTurn.
  bool is_paused_ = false;
  bool is_stopped_ = false;  // By SIGSTOP.
  bool has_failed_ = false;
  uint64_t signals_sent_ = 0;
};

}  // namespace weft::programs
