#include "programs/preload/time/timers.h"

#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include <algorithm>

#include "programs/preload/time/call.h"
#include "programs/preload/time/clocks.h"
#include "programs/preload/time/descriptors.h"
#include "programs/preload/time/reports.h"
#include "programs/preload/time/signals.h"

namespace weft::lockstep {
namespace {

struct Timer {
  bool is_used = false;
  clockid_t clock = CLOCK_MONOTONIC;
  int64_t due = kNever;
  int64_t interval = 0;
  int overruns = 0;
  int descriptor = -1;  // A timerfd is an eventfd, to which each expiry is added.
  int signal = 0;
  int thread = 0;
  sigval value{};
};

// The first is that of alarm and setitimer.
constinit std::array<Timer, 256> timers{Timer{.is_used = true, .signal = SIGALRM}};
constinit size_t timers_used = 1;

std::span<Timer> Timers() { return {timers.data(), timers_used}; }

int64_t Add(const Timer& timer) {
  const size_t index = std::ranges::find(timers, false, &Timer::is_used) - timers.begin();
  if (index == timers.size()) Refuse("has more than 255 timers");
  timers[index] = timer;
  timers_used = std::max(timers_used, index + 1);
  return static_cast<int64_t>(index);
}

Timer* WithId(int id) {
  return id > 0 && id < std::ssize(timers) && timers[id].is_used ? &timers[id] : nullptr;
}

Timer* OfDescriptor(int descriptor) {
  const auto found = std::ranges::find(Timers(), descriptor, &Timer::descriptor);
  return descriptor < 0 || found == Timers().end() ? nullptr : &*found;
}

int64_t TimeLeft(const Timer& timer) {
  return timer.due == kNever ? 0 : std::max<int64_t>(timer.due - baton->now, 1000);
}

int64_t Set(Timer* timer, bool is_absolute, const itimerspec* wanted, itimerspec* old) {
  if (timer == nullptr) return -EINVAL;
  const itimerspec before{AsTimespec(timer->interval), AsTimespec(TimeLeft(*timer))};
  if (wanted != nullptr) {
    const timespec* value = Nanoseconds(wanted->it_value) == 0 ? nullptr : &wanted->it_value;
    timer->due = is_absolute ? DeadlineAt(timer->clock, value) : DeadlineAfter(value);
    timer->interval = Nanoseconds(wanted->it_interval);
    NoteDeadline(timer->due);
    if (timer->descriptor >= 0) DrainEventDescriptor(timer->descriptor);
  }
  if (old != nullptr) *old = before;
  return 0;
}

int64_t SetInterval(int which, const itimerval* wanted, itimerval* old) {
  if (which != ITIMER_REAL) Refuse("sets a timer on processor time");
  Timer& timer = timers.front();
  const itimerval before{AsTimeval(timer.interval), AsTimeval(TimeLeft(timer))};
  if (wanted != nullptr) {
    const itimerspec precise{AsTimespec(Nanoseconds(wanted->it_interval)),
                             AsTimespec(Nanoseconds(wanted->it_value))};
    Set(&timer, /*is_absolute=*/false, &precise, nullptr);
  }
  if (old != nullptr) *old = before;
  return 0;
}

int64_t Alarm(unsigned seconds) {
  const int64_t left = (TimeLeft(timers.front()) + kSecond - 1) / kSecond;
  const itimerval wanted{.it_value = {seconds, 0}};
  SetInterval(ITIMER_REAL, &wanted, nullptr);
  return left;
}

int64_t CreateTimer(clockid_t clock, const sigevent* event, int* id) {
  if (clock < 0 || clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID) {
    Refuse("sets a timer on processor time");
  }
  Timer timer{.is_used = true, .clock = clock, .signal = SIGALRM};
  if (event != nullptr) {
    timer.signal = event->sigev_notify == SIGEV_NONE ? 0 : event->sigev_signo;
    timer.thread = event->sigev_notify == SIGEV_THREAD_ID ? event->_sigev_un._tid : 0;
    timer.value = event->sigev_value;
  }
  if (timer.signal < 0 || timer.signal >= NSIG) return -EINVAL;
  *id = static_cast<int>(Add(timer));
  return 0;
}

int64_t CreateTimerDescriptor(clockid_t clock, int flags) {
  static_assert(int{TFD_NONBLOCK} == EFD_NONBLOCK && int{TFD_CLOEXEC} == EFD_CLOEXEC);
  const int64_t descriptor = Raw(SYS_eventfd2, 0, flags);
  if (descriptor >= 0) {
    Add({.is_used = true, .clock = clock, .descriptor = static_cast<int>(descriptor)});
  }
  return descriptor;
}

void Fire(Timer& timer) {
  const int64_t expiries = timer.interval == 0 ? 1 : (baton->now - timer.due) / timer.interval + 1;
  timer.due = timer.interval == 0 ? kNever : timer.due + expiries * timer.interval;
  timer.overruns = static_cast<int>(expiries - 1);
  if (timer.descriptor >= 0) return AddToEventDescriptor(timer.descriptor, expiries);
  const auto thread = std::ranges::find(Threads(), timer.thread, &Thread::id);
  if (timer.signal == 0 || (timer.thread != 0 && thread == Threads().end())) return;
  const int id = static_cast<int>(&timer - timers.data());
  PostSignal(timer.signal, timer.thread == 0 ? nullptr : &*thread,
             {id == 0 ? SI_KERNEL : SI_TIMER, id, timer.value});
}

}  // namespace

int64_t NextTimer() {
  int64_t next = kNever;
  for (const Timer& timer : Timers()) next = std::min(next, timer.due);
  return next;
}

void FireTimers() {
  for (Timer& timer : Timers()) {
    if (timer.due <= baton->now) Fire(timer);
  }
}

void DeleteTimerOf(int descriptor) {
  if (Timer* timer = OfDescriptor(descriptor)) *timer = {};
}

Result TimerCall(const Call& call) {
  const bool is_absolute = (call.Int(1) & TIMER_ABSTIME) != 0;
  switch (call.number) {
    case SYS_alarm:
      return Alarm(call.Int(0));
    case SYS_setitimer:
      return SetInterval(call.Int(0), call.Pointer<itimerval>(1), call.Pointer<itimerval>(2));
    case SYS_getitimer:
      return SetInterval(call.Int(0), nullptr, call.Pointer<itimerval>(1));
    case SYS_timer_create:
      return CreateTimer(call.Int(0), call.Pointer<sigevent>(1), call.Pointer<int>(2));
    case SYS_timer_settime:
      return Set(WithId(call.Int(0)), is_absolute, call.Pointer<itimerspec>(2),
                 call.Pointer<itimerspec>(3));
    case SYS_timer_gettime:
      return Set(WithId(call.Int(0)), false, nullptr, call.Pointer<itimerspec>(1));
    case SYS_timer_getoverrun:
      return WithId(call.Int(0)) == nullptr ? -EINVAL : WithId(call.Int(0))->overruns;
    case SYS_timer_delete:
      if (WithId(call.Int(0)) == nullptr) return -EINVAL;
      *WithId(call.Int(0)) = {};
      return 0;
    case SYS_timerfd_create:
      return CreateTimerDescriptor(call.Int(0), call.Int(1));
    case SYS_timerfd_settime:
      return Set(OfDescriptor(call.Int(0)), is_absolute, call.Pointer<itimerspec>(2),
                 call.Pointer<itimerspec>(3));
    case SYS_timerfd_gettime:
      return Set(OfDescriptor(call.Int(0)), false, nullptr, call.Pointer<itimerspec>(1));
    default:
      return std::nullopt;
  }
}

}  // namespace weft::lockstep
