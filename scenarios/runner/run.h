// One run of a scenario: its world, its history, and the passing of its time.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "fabric/fault.h"
#include "scenarios/invariants/outside/sm_directory.h"
#include "scenarios/runner/history.h"
#include "scenarios/world/applications.h"
#include "scenarios/world/connection_managers.h"
#include "scenarios/world/impersonator.h"
#include "scenarios/world/traffic.h"
#include "scenarios/world/world.h"
#include "traces/text/event_formatter.h"

namespace weft::scenarios {

class Judge;
class Programs;
struct ProgramLines;
class SubnetManagers;

// A run fails with ABORTED, whose message is for the user.
inline absl::Status Failure(absl::string_view message) { return absl::AbortedError(message); }

class Run {
 public:
  // Far above what any real scenario takes; it ends a run that would never finish. A paced
  // run has no such limit.
  static constexpr uint64_t kMaxSteps = 2'000'000'000;

  struct SetFault {
    fabric::FaultId id;
    int line = 0;
    bool optional = false;
  };

  // `sinks` must outlive the Run.
  Run(const fabric::Topology& topology, const fabric::NodeNames& names, uint64_t seed,
      Interests interests, const std::vector<mad::EventSink*>& sinks);
  ~Run();

  World& world() { return world_; }
  History& history() { return history_; }
  Applications& applications() { return applications_; }
  Traffic& traffic() { return traffic_; }
  ConnectionManagers& cms() { return cms_; }
  SubnetManagers& sms() { return *sms_; }
  // Null unless PrepareForPrograms has succeeded.
  Programs* programs() { return programs_.get(); }
  SmDirectory& sm_directory() { return sm_directory_; }
  Judge& judge() { return *judge_; }
  Impersonator& impersonator() { return impersonator_; }
  const traces::EventFormatter& formatter() const { return formatter_; }
  Time now() { return world_.queue().now(); }

  // For a run whose other sinks have no use for SMPs that only read, but for the answers that
  // arrive. They are most of its events: records those only where an expectation or a fault may be
  // about them.
  void SkipIdleSendings();

  // From now on the run is paced in lock-step.
  absl::Status PrepareForPrograms(const ProgramLines& lines);
  // Unless `status` is OK, ends the run as a broken invariant does, which no optional=1 hides.
  void Abort(const absl::Status& status) { aborted_.Update(status); }

  void AddFault(const fabric::Fault& fault, int line, bool optional);
  void Heal();
  const std::vector<SetFault>& faults() const { return faults_; }
  // The most that all delay faults together could hold one MAD back.
  Duration longest_delay() const { return longest_delay_; }
  // Nodes that a standing fault keeps any SM from reading, as if they were muted.
  const std::vector<NodeId>& silenced() const { return silenced_; }
  // The ports whose plugs `recable` has swapped, in order, for `restore` to swap back.
  std::vector<std::pair<fabric::PortRef, fabric::PortRef>>& swapped_plugs() {
    return swapped_plugs_;
  }

  // A tie is two steps that are due at the same time. They are counted from 1, from the first of
  // these calls on.
  void SwapTie(uint64_t tie) { ties_to_swap_.insert(tie); }
  void WatchTies(std::function<void(uint64_t tie)> watcher) { tie_watcher_ = std::move(watcher); }

  // The one loop that steps the queue.
  // Runs steps until `done`, which it asks first and after each step. False, with the clock at
  // `deadline`, if all that was due by then has run. Fails as soon as an invariant does.
  absl::StatusOr<bool> Await(Time deadline, absl::FunctionRef<bool()> done);
  absl::Status Sleep(Duration duration);

  // Await calls `pacer` before each step, to let the wall clock catch up. An error ends the wait.
  void set_pacer(std::function<absl::Status(Time deadline)> pacer) { pacer_ = std::move(pacer); }
  bool is_paced() const { return pacer_ != nullptr; }

  // Of the invariants that hold at all times.
  absl::Status CheckInvariants();
  // One more such invariant, of the scenario's own, in place of the last. It may be null.
  void set_watch(std::function<absl::Status()> watch) { watch_ = std::move(watch); }

  // The event that a failure is about, if it is about one.
  mad::EventId blamed() const { return blamed_; }
  void Blame(mad::EventId event) { blamed_ = event; }

 private:
  void CountStep();
  void NoteRunaway();
  void CountTie(Time deadline);

  traces::EventFormatter formatter_;
  History history_;
  std::unique_ptr<Judge> judge_;  // It hears the world go, and so comes before it.
  World world_;
  SmDirectory sm_directory_{world_.fabric()};
  ConnectionManagers cms_{world_};
  std::unique_ptr<SubnetManagers> sms_;
  Impersonator impersonator_{world_, cms_};
  Applications applications_{world_, cms_, history_};
  Traffic traffic_{world_};
  std::vector<SetFault> faults_;
  std::vector<NodeId> silenced_;
  std::vector<std::pair<fabric::PortRef, fabric::PortRef>> swapped_plugs_;
  Duration longest_delay_{};
  mad::EventId blamed_;
  std::function<absl::Status()> watch_;
  std::function<absl::Status(Time)> pacer_;

  std::set<uint64_t> ties_to_swap_;
  std::function<void(uint64_t)> tie_watcher_;
  uint64_t ties_ = 0;

  std::unique_ptr<Programs> programs_;  // It sets the pacer, and so goes first.

  absl::Status aborted_;  // As when the run has taken too many steps, in all or in one instant.
  uint64_t steps_ = 0;
  Time instant_ = Time::min();
  uint64_t steps_left_in_instant_ = 0;
};

}  // namespace weft::scenarios
