// Decides which sweep comes next, and when. It has no clock and sends nothing: causes and outcomes
// go in, and a kind and a delay come out.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/strings/string_view.h"
#include "mad/support/time.h"
#include "sm/config/options.h"

namespace weft::sm {

enum class SweepCause : uint8_t {
  kStart,
  kRequest,         // An operator has asked for it, or has changed the options.
  kLinkTrap,        // Trap 128.
  kOtherTrap,       // Any other trap that tells of a change.
  kPortChange,      // The SM's own port has lost its link or its addresses.
  kHandover,        // Another SM has handed the subnet over.
  kDiscover,        // Another SM or an operator has told this one to discover.
  kMasterLost,      // A standby's polls have shown no master.
  kLightSweep,      // A light sweep has found a difference.
  kOtherSm,         // A light sweep has met another master, or a better standby.
  kHealthyLink,     // A link that routes avoid has stopped reporting errors.
  kMulticastFault,  // A multicast table could not be written between sweeps.
  kRetry,           // The last sweep met a fault. Only the schedule itself gives this cause.
  kTimer,           // The sweep interval has passed. Only the schedule itself gives this cause.
};

// The cause's label in a trace.
absl::string_view CauseName(SweepCause cause);

// A cause that keeps coming, as in a storm of traps, is throttled to one sweep a second.
enum class Pace : uint8_t { kUsual, kThrottled };

// Each kind reads more than the one before it. The last two are heavy sweeps.
enum class SweepKind : uint8_t {
  kLight,
  kIncremental,  // It may skip the switches whose links have not changed.
  kFull,
};

// How a heavy sweep ended.
enum class SweepOutcome : uint8_t {
  kComplete,   // It left nothing that trying again would mend.
  kFaults,     // It did what it could.
  kPostponed,  // It doubted what it had found, and wrote nothing.
  kHeldBack,   // It found settings that it may not replace, and wrote nothing.
};

struct PlannedSweep {
  friend bool operator==(const PlannedSweep&, const PlannedSweep&) = default;

  // Whether it is due to anything but the passing of time.
  bool is_requested() const { return cause != SweepCause::kRetry && cause != SweepCause::kTimer; }

  SweepKind kind = SweepKind::kFull;
  SweepCause cause = SweepCause::kStart;
  Duration delay{};
};

// The caller keeps one timer. Whenever a call returns a sweep, it sets that timer anew to the
// sweep's delay, and when the timer fires it calls Begin().
class SweepSchedule {
 public:
  // `options` must outlive the schedule, and may change between calls.
  explicit SweepSchedule(const Options& options) : options_(options) {}

  // Asks for a heavy sweep. Causes that come before it begins share it.
  std::optional<PlannedSweep> Request(SweepCause cause, Pace pace = Pace::kUsual);

  // Takes the sweep that is due. REQUIRES: a call has returned one since the last Begin().
  PlannedSweep Begin();
  // `needed` is the least kind of sweep that would notice what is still in doubt.
  std::optional<PlannedSweep> EndHeavySweep(SweepOutcome outcome, SweepKind needed);
  std::optional<PlannedSweep> EndLightSweep();

  // Drops what is planned, and ignores requests until Resume(). The caller cancels its timer.
  void Suspend();
  void Resume();

  bool is_in_heavy_sweep() const { return activity_ == Activity::kHeavySweep; }
  bool is_suspended() const { return activity_ == Activity::kSuspended; }
  // Whether a sweep that met faults would be repeated ahead of the interval.
  bool has_retries_left() const;
  // Whether the running sweep may end as kPostponed. Two in a row would let one bad node keep the
  // whole subnet waiting.
  bool may_postpone() const {
    return has_retries_left() && last_outcome_ != SweepOutcome::kPostponed;
  }

 private:
  enum class Activity : uint8_t { kWaiting, kHeavySweep, kSuspended };

  const Options& options_;
  Activity activity_ = Activity::kWaiting;
  std::optional<PlannedSweep> next_;
  SweepOutcome last_outcome_ = SweepOutcome::kComplete;
  size_t retries_ = 0;  // Since the last request.
};

}  // namespace weft::sm
