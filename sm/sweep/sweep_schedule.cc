#include "sm/sweep/sweep_schedule.h"

#include <algorithm>
#include <array>
#include <utility>

#include "mad/support/check.h"

namespace weft::sm {
namespace {

using std::chrono::milliseconds;

constexpr Duration kAtOnce = Duration::zero();
// One event raises several traps, such as one from each end of a cable, and they share a sweep.
constexpr Duration kCoalescing = milliseconds(10);
constexpr Duration kThrottledDelay = milliseconds(1000);
// A sweep that met faults is repeated after each of these, and then at the usual interval.
constexpr std::array<Duration, 3> kRetryDelays = {milliseconds(100), milliseconds(400),
                                                  milliseconds(1600)};

struct CauseRule {
  absl::string_view name;
  Duration delay = kAtOnce;
  SweepKind kind = SweepKind::kFull;
};

CauseRule RuleOf(SweepCause cause) {
  // clang-format off
  switch (cause) {
    case SweepCause::kStart:          return {"start"};
    case SweepCause::kRequest:        return {"request"};
    case SweepCause::kLinkTrap:       return {"trap", kCoalescing, SweepKind::kIncremental};
    case SweepCause::kOtherTrap:      return {"trap", kCoalescing};
    case SweepCause::kPortChange:     return {"port change", kCoalescing};
    case SweepCause::kHandover:       return {"HANDOVER", kCoalescing};
    case SweepCause::kDiscover:       return {"DISCOVER"};
    case SweepCause::kMasterLost:     return {"SMInfo poll"};
    case SweepCause::kLightSweep:     return {"light sweep"};
    case SweepCause::kOtherSm:        return {"another SM"};
    case SweepCause::kHealthyLink:    return {"healthy link"};
    case SweepCause::kMulticastFault: return {"multicast", kCoalescing};
    case SweepCause::kRetry:          return {"retry"};
    case SweepCause::kTimer:          return {"sweep timer"};
  }
  // clang-format on
  return {};
}

}  // namespace

absl::string_view CauseName(SweepCause cause) { return RuleOf(cause).name; }

std::optional<PlannedSweep> SweepSchedule::Request(SweepCause cause, Pace pace) {
  if (is_suspended()) return std::nullopt;
  retries_ = 0;
  const CauseRule rule = RuleOf(cause);
  PlannedSweep wanted{rule.kind, cause, pace == Pace::kThrottled ? kThrottledDelay : rule.delay};
  if (next_ && next_->is_requested()) {
    next_->kind = wanted.kind = std::max(wanted.kind, next_->kind);
    // A sweep that is already on its way is not put off, or a storm of traps would starve it.
    if (wanted.delay >= next_->delay) return std::nullopt;
  }
  next_ = wanted;
  return is_in_heavy_sweep() ? std::nullopt : next_;
}

PlannedSweep SweepSchedule::Begin() {
  WEFT_CHECK(next_.has_value(), "a sweep begins only if it was planned");
  if (next_->kind != SweepKind::kLight) activity_ = Activity::kHeavySweep;
  return *std::exchange(next_, std::nullopt);
}

std::optional<PlannedSweep> SweepSchedule::EndHeavySweep(SweepOutcome outcome, SweepKind needed) {
  last_outcome_ = outcome;
  if (is_suspended()) return std::nullopt;
  activity_ = Activity::kWaiting;
  if (next_) {
    next_->delay = std::max(next_->delay, kCoalescing);
  } else if (outcome == SweepOutcome::kHeldBack) {
    // It looks again as often as a standby would find its master dead.
    next_ = {SweepKind::kFull, SweepCause::kTimer, options_.poll_interval * options_.poll_limit};
  } else if (outcome != SweepOutcome::kComplete && has_retries_left()) {
    next_ = {SweepKind::kFull, SweepCause::kRetry,
             std::min(kRetryDelays[retries_++], options_.sweep_interval)};
  } else if (!options_.dry_run) {
    // Only a full sweep shows our M_Key to every port, and so ends a lease that has begun.
    const bool is_always_full = options_.force_heavy_sweep || options_.m_key_lease_seconds != 0;
    next_ = {is_always_full ? SweepKind::kFull : needed, SweepCause::kTimer,
             options_.sweep_interval};
  }
  return next_;
}

std::optional<PlannedSweep> SweepSchedule::EndLightSweep() {
  if (next_ || is_suspended()) return std::nullopt;
  next_ = {SweepKind::kLight, SweepCause::kTimer, options_.sweep_interval};
  return next_;
}

void SweepSchedule::Suspend() {
  activity_ = Activity::kSuspended;
  next_.reset();
}

void SweepSchedule::Resume() {
  if (is_suspended()) activity_ = Activity::kWaiting;
}

bool SweepSchedule::has_retries_left() const { return retries_ < kRetryDelays.size(); }

}  // namespace weft::sm
