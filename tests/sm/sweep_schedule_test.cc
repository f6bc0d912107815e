#include "sm/sweep/sweep_schedule.h"

#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"

namespace weft::sm {
namespace {

using Cause = SweepCause;
using Kind = SweepKind;
using Outcome = SweepOutcome;

// "full retry 100", with the delay in milliseconds, or "-" if the timer is to be left as it is.
std::string Format(const std::optional<PlannedSweep>& sweep) {
  if (!sweep) return "-";
  constexpr const char* kKinds[] = {"light", "incremental", "full"};
  return absl::StrCat(kKinds[static_cast<size_t>(sweep->kind)], " ", CauseName(sweep->cause), " ",
                      sweep->delay / std::chrono::milliseconds(1));
}

struct ScheduleStep {
  std::function<std::optional<PlannedSweep>(SweepSchedule&)> call;
  std::string expected;
};

ScheduleStep Ask(Cause cause, const std::string& expected, Pace pace = Pace::kUsual) {
  return {[=](SweepSchedule& schedule) { return schedule.Request(cause, pace); }, expected};
}

ScheduleStep Begin(const std::string& expected) {
  return {[](SweepSchedule& schedule) { return schedule.Begin(); }, expected};
}

ScheduleStep End(Outcome outcome, Kind needed, const std::string& expected) {
  return {[=](SweepSchedule& schedule) { return schedule.EndHeavySweep(outcome, needed); },
          expected};
}

// Runs the sweep that is planned.
ScheduleStep Sweep(Outcome outcome, Kind needed, const std::string& expected) {
  return {[=](SweepSchedule& schedule) {
            schedule.Begin();
            return schedule.EndHeavySweep(outcome, needed);
          },
          expected};
}

ScheduleStep EndLight(const std::string& expected) {
  return {[](SweepSchedule& schedule) { return schedule.EndLightSweep(); }, expected};
}

ScheduleStep Do(void (SweepSchedule::*method)()) {
  return {[=](SweepSchedule& schedule) {
            (schedule.*method)();
            return std::nullopt;
          },
          "-"};
}

TEST(SweepScheduleTest, FollowsItsTable) {
  const ScheduleStep start = Ask(Cause::kStart, "full start 0");
  const ScheduleStep clean = Sweep(Outcome::kComplete, Kind::kLight, "light sweep timer 10000");
  const struct {
    std::string name;
    Options options;
    std::vector<ScheduleStep> steps;
  } rows[] = {
      {"a quiet subnet gets light sweeps",
       {},
       {start, clean, Begin("light sweep timer 10000"), EndLight("light sweep timer 10000")}},
      {"each cause has its delay", {}, {Ask(Cause::kRequest, "full request 0"),          clean,
                                        Ask(Cause::kLinkTrap, "incremental trap 10"),    clean,
                                        Ask(Cause::kOtherTrap, "full trap 10"),          clean,
                                        Ask(Cause::kPortChange, "full port change 10"),  clean,
                                        Ask(Cause::kHandover, "full HANDOVER 10"),       clean,
                                        Ask(Cause::kDiscover, "full DISCOVER 0"),        clean,
                                        Ask(Cause::kMasterLost, "full SMInfo poll 0"),   clean,
                                        Ask(Cause::kLightSweep, "full light sweep 0"),   clean,
                                        Ask(Cause::kOtherSm, "full another SM 0"),       clean,
                                        Ask(Cause::kHealthyLink, "full healthy link 0"), clean,
                                        Ask(Cause::kMulticastFault, "full multicast 10")}},
      {"a storm does not put a sweep off",
       {},
       {Ask(Cause::kLinkTrap, "incremental trap 1000", Pace::kThrottled),
        Ask(Cause::kLinkTrap, "-", Pace::kThrottled), Ask(Cause::kLinkTrap, "incremental trap 10"),
        Ask(Cause::kLinkTrap, "-"), Ask(Cause::kRequest, "full request 0")}},
      {"any other cause makes an incremental sweep full, in either order",
       {},
       {Ask(Cause::kLinkTrap, "incremental trap 10"), Ask(Cause::kOtherTrap, "-"),
        Begin("full trap 10"), Ask(Cause::kOtherTrap, "-", Pace::kThrottled),
        Ask(Cause::kLinkTrap, "-"), End(Outcome::kComplete, Kind::kLight, "full trap 10")}},
      {"causes during a heavy sweep share the next",
       {},
       {start, Begin("full start 0"), Ask(Cause::kLinkTrap, "-"), Ask(Cause::kRequest, "-"),
        End(Outcome::kFaults, Kind::kFull, "full request 10"), clean}},
      {"a cause during a light sweep does not wait for it",
       {},
       {start, clean, Begin("light sweep timer 10000"),
        Ask(Cause::kLinkTrap, "incremental trap 10"), EndLight("-")}},
      {"faults get three retries, and three more after a new cause",
       {},
       {start, Sweep(Outcome::kFaults, Kind::kFull, "full retry 100"),
        Sweep(Outcome::kPostponed, Kind::kFull, "full retry 400"),
        Sweep(Outcome::kFaults, Kind::kFull, "full retry 1600"),
        Sweep(Outcome::kFaults, Kind::kFull, "full sweep timer 10000"),
        Sweep(Outcome::kFaults, Kind::kLight, "light sweep timer 10000"),
        Ask(Cause::kOtherTrap, "full trap 10"),
        Sweep(Outcome::kFaults, Kind::kFull, "full retry 100")}},
      {"a retry is no later than the interval",
       {.sweep_interval = std::chrono::milliseconds(50)},
       {start, Sweep(Outcome::kFaults, Kind::kFull, "full retry 50")}},
      {"doubt makes the timed sweep full",
       {},
       {start, Sweep(Outcome::kComplete, Kind::kFull, "full sweep timer 10000"), clean}},
      {"so does force_heavy_sweep",
       {.force_heavy_sweep = true},
       {start, Sweep(Outcome::kComplete, Kind::kLight, "full sweep timer 10000")}},
      {"so does a lease",
       {.m_key_lease_seconds = 60},
       {start, Sweep(Outcome::kComplete, Kind::kLight, "full sweep timer 10000")}},
      {"an SM that holds back looks again as a standby would",
       {},
       {start, Sweep(Outcome::kHeldBack, Kind::kFull, "full sweep timer 40000")}},
      {"a dry run retries, and then ends",
       {.dry_run = true},
       {start, Sweep(Outcome::kFaults, Kind::kFull, "full retry 100"),
        Sweep(Outcome::kComplete, Kind::kLight, "-")}},
      {"a standby does not sweep",
       {},
       {start, Begin("full start 0"), Ask(Cause::kOtherTrap, "-"), Do(&SweepSchedule::Suspend),
        End(Outcome::kComplete, Kind::kFull, "-"), Ask(Cause::kRequest, "-"),
        Do(&SweepSchedule::Resume), Ask(Cause::kHandover, "full HANDOVER 10")}},
  };
  for (const auto& row : rows) {
    SweepSchedule schedule(row.options);
    for (size_t i = 0; i < row.steps.size(); ++i) {
      ASSERT_EQ(Format(row.steps[i].call(schedule)), row.steps[i].expected)
          << row.name << ", step " << i;
    }
  }
}

TEST(SweepScheduleTest, NeverPostponesTwiceInARowOrWithNoRetryLeft) {
  const Options options;
  SweepSchedule schedule(options);
  schedule.Request(Cause::kStart);
  for (const bool expected : {true, false, true, false, false}) {
    schedule.Begin();
    EXPECT_EQ(schedule.may_postpone(), expected);
    schedule.EndHeavySweep(expected ? Outcome::kPostponed : Outcome::kFaults, Kind::kFull);
  }
}

}  // namespace
}  // namespace weft::sm
