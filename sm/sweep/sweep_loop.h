// Gives the SweepSchedule its clock. It turns traps and changes of the SM's own port into causes,
// and runs light sweeps and the multicast writes between sweeps by itself. Heavy sweeps it leaves
// to its listener, since they depend on the SM's state.
#pragma once

#include <optional>

#include "mad/env.h"
#include "mad/transport.h"
#include "sm/config/options.h"
#include "sm/smp/smp_window.h"
#include "sm/sweep/sweep_schedule.h"
#include "sm/sweep/sweeper.h"
#include "sm/traps/trap_ledger.h"

namespace weft::sm {

class SweepLoop {
 public:
  class Listener {
   public:
    virtual ~Listener() = default;

    // This SM, as an election sees it.
    virtual mad::SmInfo Self() const = 0;
    // The listener must call EndHeavySweep when this one is over.
    virtual void BeginHeavySweep(const PlannedSweep& sweep) = 0;
  };

  // The arguments must outlive it. Nothing happens until the first request.
  SweepLoop(mad::Env& env, mad::Transport& transport, const Options& options, SmpWindow& smps,
            Sweeper& sweeper, const TrapLedger& traps, Listener& listener);

  void Request(SweepCause cause, Pace pace = Pace::kUsual);
  void OnTrap(const mad::Notice& notice, TrapLedger::Verdict::Sweep verdict);
  void OnGroupsChanged();

  // Plans the next sweep. Returns whether that comes ahead of the interval.
  bool EndHeavySweep(SweepOutcome outcome);

  // For an SM that does not sweep, such as a standby. The window's job is left to the caller.
  void Suspend();
  void Resume() { schedule_.Resume(); }

  const SweepSchedule& schedule() const { return schedule_; }

 private:
  void OnPortChange(mad::PortChange change);
  void SetTimer(const std::optional<PlannedSweep>& sweep);
  void BeginSweep();
  void EndLightSweep();
  void SweepForChange(absl::string_view finder);
  void RouteGroupsIfChanged();

  mad::Env& env_;
  mad::Transport& transport_;
  const Options& options_;
  SmpWindow& smps_;
  Sweeper& sweeper_;
  const TrapLedger& traps_;
  Listener& listener_;

  SweepSchedule schedule_;
  bool groups_changed_ = false;  // The multicast tables may lag behind the SA.
  int readdressings_ = 0;        // Of the SM's own port by others, with no long pause between.
  Time last_readdressed_;
  Handle port_watch_;
  mad::Timer sweep_timer_;
  mad::Timer groups_timer_;
};

}  // namespace weft::sm
