#include "sm/sweep/sweep_loop.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"

namespace weft::sm {
namespace {

// Two masters that cannot hear each other would take the ports back and forth without rest. So when
// others have readdressed the SM's port this often, each within kDuelPause of the last, the SM
// throttles the sweeps that take it back.
constexpr int kDuelCount = 10;
constexpr Duration kDuelPause = std::chrono::seconds(5);

}  // namespace

SweepLoop::SweepLoop(mad::Env& env, mad::Transport& transport, const Options& options,
                     SmpWindow& smps, Sweeper& sweeper, const TrapLedger& traps, Listener& listener)
    : env_(env),
      transport_(transport),
      options_(options),
      smps_(smps),
      sweeper_(sweeper),
      traps_(traps),
      listener_(listener),
      schedule_(options),
      port_watch_(transport.WatchPort([this](mad::PortChange change) { OnPortChange(change); })) {}

void SweepLoop::Request(SweepCause cause, Pace pace) { SetTimer(schedule_.Request(cause, pace)); }

void SweepLoop::OnTrap(const mad::Notice& notice, TrapLedger::Verdict::Sweep verdict) {
  using Sweep = TrapLedger::Verdict::Sweep;
  const uint16_t number = notice.Get(mad::kNotice.trap_number);
  // Trap 144 may be another SM's call for a handover, which no timed sweep would hear.
  // Nor would one disable a babbling link.
  const bool is_heeded = options_.sweep_on_trap || number == UMAD_SM_LOCAL_CHANGES_TRAP ||
                         (options_.babbling_port_policy && ReportsLinkErrors(number));
  if (verdict == Sweep::kNone || !is_heeded) return;
  Request(
      number == UMAD_SM_LINK_STATE_CHANGED_TRAP ? SweepCause::kLinkTrap : SweepCause::kOtherTrap,
      verdict == Sweep::kSoon ? Pace::kUsual : Pace::kThrottled);
}

// With no switch there is nobody to send a trap, and with our own link down none can arrive.
void SweepLoop::OnPortChange(mad::PortChange change) {
  const mad::PortStatus& port = transport_.port();
  const Subnet* subnet = options_.dry_run ? nullptr : sweeper_.subnet();
  if ((change == mad::PortChange::kLid || change == mad::PortChange::kSmLid) && subnet != nullptr &&
      (port.lid != subnet->sm_lid() || port.sm_lid != subnet->sm_lid())) {
    const bool is_duel = env_.Now() - std::exchange(last_readdressed_, env_.Now()) < kDuelPause;
    readdressings_ = is_duel ? std::min(readdressings_ + 1, kDuelCount) : 0;
    Request(SweepCause::kPortChange, readdressings_ < kDuelCount ? Pace::kUsual : Pace::kThrottled);
  } else if (change == mad::PortChange::kState && port.state < mad::PortState::kArmed) {
    Request(SweepCause::kPortChange);
  }
}

void SweepLoop::SetTimer(const std::optional<PlannedSweep>& sweep) {
  if (!sweep) return;
  sweep_timer_ = env_.After(sweep->kind == SweepKind::kLight ? "light sweep" : "heavy sweep",
                            sweep->delay, [this] { BeginSweep(); });
  if (sweep->delay == Duration::zero()) return;
  env_.Emit(mad::Waiting{.subject = mad::Subject::kSweep,
                         .number = transport_.port().number,
                         .outcome = "sweep",
                         .left = sweep->delay});
}

void SweepLoop::BeginSweep() {
  sweep_timer_.Cancel();
  // A sweep has the right of way, and may be about to end a job that writes multicast tables.
  groups_changed_ |= smps_.has_job();
  if (const PlannedSweep sweep = schedule_.Begin(); sweep.kind == SweepKind::kLight) {
    sweeper_.LightSweep([this] { EndLightSweep(); });
  } else {
    listener_.BeginHeavySweep(sweep);
  }
}

bool SweepLoop::EndHeavySweep(SweepOutcome outcome) {
  if (!sweeper_.change().empty()) SweepForChange("the audit");
  const std::optional<PlannedSweep> next =
      schedule_.EndHeavySweep(outcome, sweeper_.NeededTimedSweep());
  SetTimer(next);
  RouteGroupsIfChanged();
  return next && next->cause != SweepCause::kTimer;
}

void SweepLoop::EndLightSweep() {
  sweeper_.EndSweep();
  RouteGroupsIfChanged();
  if (!sweeper_.change().empty()) {
    SweepForChange("a light sweep");
  } else if (FindMaster(sweeper_.peers()) != nullptr ||
             FindSuperior(listener_.Self(), sweeper_.peers()) != nullptr) {
    Request(SweepCause::kOtherSm);
  } else if (traps_.has_recovered_ports()) {
    Request(SweepCause::kHealthyLink);
  }
  SetTimer(schedule_.EndLightSweep());
}

void SweepLoop::SweepForChange(absl::string_view finder) {
  env_.Log(mad::Severity::kInfo, kLogComponent,
           absl::StrCat(finder, " found a change: ", sweeper_.change()));
  Request(SweepCause::kLightSweep);
}

void SweepLoop::Suspend() {
  schedule_.Suspend();
  sweep_timer_.Cancel();
}

void SweepLoop::OnGroupsChanged() {
  groups_changed_ = true;
  RouteGroupsIfChanged();
}

// If a sweep is running, it calls here again when it is over.
void SweepLoop::RouteGroupsIfChanged() {
  if (!groups_changed_ || options_.dry_run || !options_.multicast || groups_timer_.pending())
    return;
  groups_timer_ = env_.After("", Duration::zero(), [this] {
    if (smps_.has_job() || sweeper_.subnet() == nullptr) return;
    groups_changed_ = false;
    sweeper_.RouteGroups([this, faults_before = sweeper_.faults().count()] {
      if (sweeper_.faults().count() > faults_before) Request(SweepCause::kMulticastFault);
      RouteGroupsIfChanged();
    });
  });
}

}  // namespace weft::sm
