#include "programs/preload/time/threads.h"

#include <linux/futex.h>
#include <sys/mman.h>

#include <algorithm>
#include <utility>

#include "programs/preload/time/call.h"
#include "programs/preload/time/descriptors.h"
#include "programs/preload/time/reports.h"
#include "programs/preload/time/signals.h"
#include "programs/preload/time/timers.h"

namespace weft::lockstep {

constinit Baton* baton = nullptr;
constinit Thread* current = nullptr;
constinit Schedule schedule;
constinit int64_t busy_time = 0;

namespace {

// A thread that never waits gives way after this long.
constexpr int64_t kTimeSlice = 50'000;
constexpr int64_t kShortestYield = 4'000;
constexpr int64_t kLongestYield = 100'000'000;
constexpr int kFruitlessCallsBeforeYield = 16;
constexpr int kPointsAfterTimeout = 12;

constinit std::array<Thread, 512> slots;
constinit size_t slots_used = 0;
constinit int threads_made = 0;

constinit int64_t horizon = 0;     // `weft` must be met by then.
constinit int64_t next_check = 0;  // No switch point before it has anything to do.
constinit int64_t slice_end = 0;
constinit int64_t stall_due = 0;     // For the current thread, if it is not 0.
constinit bool has_effects = false;  // Since `weft` was last met.
constinit bool must_collect = false;

void WakePollers() {
  for (Thread& thread : Threads()) {
    if (thread.wait.what != Waiting::kPolling) continue;
    Wake(thread);
    thread.polling_since = kNever;
  }
}

void BeginTurn() {
  horizon = std::max(baton->now + kMostLead, baton->quiet_until);
  has_effects = false;
  must_collect |= std::exchange(baton->descriptors_changed, false);
  if (std::exchange(baton->memory_changed, false)) WakePollers();
  if (baton->schedule != 0) schedule = Schedule::Disturbed(std::exchange(baton->schedule, 0));
  for (int signal = 1; baton->signals != 0; ++signal) {
    if ((baton->signals & BitOf(signal)) != 0) PostSignal(signal, nullptr, {.code = SI_USER});
    baton->signals &= ~BitOf(signal);
  }
}

void WaitForTurn(int64_t wake) {
  baton->report = Report::kWaiting;
  baton->wake = wake;
  baton->next_timer = NextTimer();
  baton->is_polling = false;
  for (const Thread& thread : Threads()) {
    const Waiting what = thread.wait.what;
    baton->is_polling |= what == Waiting::kPolling;
    if (what == Waiting::kNothing || what == Waiting::kPolling || what == Waiting::kStall) continue;
    baton->next_timer = std::min(baton->next_timer, thread.wait.deadline);
  }
  for (HandOver(); baton->order != Order::kRun; HandOver()) ShowStacks();
  BeginTurn();
}

// Wakes the threads whose time has come, and returns the next deadline.
int64_t WakeDue() {
  FireTimers();
  if (std::exchange(must_collect, false) && WakeWaitersOfChangedDescriptors()) WakePollers();
  int64_t earliest = NextTimer();
  for (Thread& thread : Threads()) {
    if (thread.wait.what == Waiting::kNothing) continue;
    if (thread.wait.deadline > baton->now) {
      earliest = std::min(earliest, thread.wait.deadline);
    } else {
      thread.has_timed_out = true;
      Wake(thread);
    }
  }
  return earliest;
}

Thread* Choose() {
  if (current->is_runnable() && baton->now < slice_end) return current;
  uint64_t others = 0;
  for (const Thread& thread : Threads()) others += &thread != current && thread.is_runnable();
  if (others == 0) return current->is_runnable() ? current : nullptr;
  uint64_t chosen = others == 1 ? 0 : schedule.chance.Below(others);
  for (Thread& thread : Threads()) {
    if (&thread != current && thread.is_runnable() && chosen-- == 0) return &thread;
  }
  return nullptr;
}

// Lets time pass until some thread can run, and makes it the current one.
void AdvanceToNextThread() {
  while (true) {
    if (baton->switch_points > baton->most_switch_points) WaitForTurn(baton->now);
    const int64_t earliest = WakeDue();
    const bool can_run = std::ranges::any_of(Threads(), &Thread::is_runnable);
    if (can_run && baton->now < horizon) {
      Thread* next = Choose();
      if (next != current || baton->now >= slice_end) slice_end = baton->now + kTimeSlice;
      next_check = std::min({horizon, earliest, slice_end});
      current = next;
      baton->running_thread = next->real_id.load();
      return;
    }
    if (!can_run && !has_effects && earliest < baton->quiet_until) {
      baton->now = earliest;
    } else {
      WaitForTurn(can_run ? baton->now : earliest);
    }
  }
}

void Switch() {
  Thread& self = *current;
  AdvanceToNextThread();
  if (current == &self) return;
  Unpark(*current);
  Park(self);
}

}  // namespace

std::span<Thread> Threads() { return {slots.data(), slots_used}; }

Thread* NewThread() {
  size_t index = std::min<size_t>(slots_used, 1);  // The first thread's slot stays its own.
  while (index < slots_used && slots[index].is_live()) ++index;
  if (index == slots.size()) return nullptr;
  Thread& thread = slots[index];
  if (index == slots_used) {
    const int64_t stack = Raw(SYS_mmap, 0, kHandlerStackSize, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (stack < 0) return nullptr;
    thread.handler_stack = std::bit_cast<char*>(stack);
    ++slots_used;
  }
  // The slot's last thread may still be on its way out, on that stack.
  while (const int32_t leaving = thread.real_id)
    Raw(SYS_futex, &thread.real_id, FUTEX_WAIT, leaving);
  char* stack = thread.handler_stack;
  std::construct_at(&thread);
  thread.handler_stack = stack;
  const auto is_taken = [](int id) { return std::ranges::count(Threads(), id, &Thread::id) != 0; };
  int id = 0;
  while (id == 0 || is_taken(id)) id = baton->process_id + threads_made++ % kIdsPerProcess;
  thread.id = id;
  return &thread;
}

void HandOver() {
  baton->holder = Holder::kWeft;
  Raw(SYS_futex, &baton->holder, FUTEX_WAKE, 1);
  while (baton->holder == Holder::kWeft) Raw(SYS_futex, &baton->holder, FUTEX_WAIT, Holder::kWeft);
}

void Unpark(Thread& thread) {
  thread.may_run = 1;
  Raw(SYS_futex, &thread.may_run, FUTEX_WAKE_PRIVATE, 1);
}

void Park(Thread& self) {
  while (true) {
    while (self.may_run.exchange(0) == 0) Raw(SYS_futex, &self.may_run, FUTEX_WAIT_PRIVATE, 0);
    if (!is_reporting) return;
    ShowStackAndReturnBaton(self);
  }
}

void BeginFirstTurn() {
  schedule = Schedule::Plain(baton->seed);
  baton->running_thread = current->real_id.load();
  WaitForTurn(baton->now);
}

void MeetWeft() {
  WaitForTurn(baton->now);
  next_check = std::min(next_check, horizon);
  if (must_collect) next_check = baton->now;
}

bool Block(const Wait& wait) {
  Thread& self = *current;
  if (wait.what != Waiting::kPolling && wait.what != Waiting::kStall) {
    self.polling_since = kNever;
    self.fruitless_calls = 0;
  }
  if (wait.what != Waiting::kStall) self.calls_since_wait = 0;
  self.wait = wait;
  self.has_timed_out = false;
  Switch();
  if (wait.what != Waiting::kPolling && wait.what != Waiting::kStall) {
    const bool is_watched = self.has_timed_out && schedule.stall_after_timeout_once_in != 0;
    self.points_after_timeout = is_watched ? kPointsAfterTimeout : 0;
  }
  return !self.has_timed_out;
}

void Yield() {
  current->polling_since = std::min(current->polling_since, baton->now);
  const int64_t delay = (baton->now - current->polling_since) / 8;
  Block({Waiting::kPolling, baton->now + std::clamp(delay, kShortestYield, kLongestYield)});
}

void NoteFruitlessCall() {
  if (current->fruitless_calls < kFruitlessCallsBeforeYield) {
    ++current->fruitless_calls;
  } else {
    Yield();
  }
}

void LeaveThread() {
  current->id = 0;
  AdvanceToNextThread();
  Unpark(*current);
}

bool ReachSwitchPoint(int64_t cost) {
  baton->switch_points.store(baton->switch_points.load(std::memory_order_relaxed) + 1,
                             std::memory_order_relaxed);
  baton->now += cost;
  busy_time += cost;
  if (schedule.is_disturbed) {
    const bool is_after_timeout = current->points_after_timeout > 0;
    if (is_after_timeout) --current->points_after_timeout;
    const uint64_t once_in =
        is_after_timeout ? schedule.stall_after_timeout_once_in : schedule.stall_once_in;
    if (schedule.chance.OnceIn(once_in)) stall_due = schedule.DrawStall();
    if (schedule.chance.OnceIn(schedule.preempt_once_in)) next_check = slice_end = baton->now;
  }
  return stall_due != 0 || baton->now >= next_check;
}

void Reschedule() {
  if (stall_due == 0) return Switch();
  Block({Waiting::kStall, baton->now + std::exchange(stall_due, 0)});
}

void SwitchPoint(int64_t cost) {
  if (ReachSwitchPoint(cost)) Reschedule();
}

void SwitchPointOutsideTrap(int64_t cost) {
  if (is_reporting || !ReachSwitchPoint(cost)) return;
  int64_t number = kReschedule;
  asm volatile("syscall" : "+a"(number) : : "rcx", "r11", "memory");
}

void NoteEffect() {
  has_effects = must_collect = true;
  horizon = std::min(horizon, baton->now + kMostLead);
  NoteDeadline(horizon);
  current->polling_since = kNever;
  current->fruitless_calls = 0;
}

void NoteDeadline(int64_t deadline) { next_check = std::min(next_check, deadline); }

}  // namespace weft::lockstep
