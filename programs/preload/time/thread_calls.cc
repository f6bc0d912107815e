// The making and ending of threads, and futexes, on which every lock of every language rests.
#include <linux/futex.h>
#include <sched.h>

#include <algorithm>

#include "programs/preload/time/call.h"
#include "programs/preload/time/clocks.h"
#include "programs/preload/time/reports.h"
#include "programs/preload/time/signals.h"
#include "programs/preload/time/threads.h"
#include "programs/preload/time/trap.h"

namespace weft::lockstep {
namespace {

bool WaitsOn(const Thread& thread, const void* futex, uint32_t bits) {
  return thread.wait.what == Waiting::kFutex && thread.wait.futex == futex &&
         (thread.wait.futex_bits & bits) != 0;
}

// Linux promises no order among waiters, so the schedule chooses.
int64_t WakeFutex(const void* futex, int most, uint32_t bits = FUTEX_BITSET_MATCH_ANY) {
  const auto waits = [&](const Thread& thread) { return WaitsOn(thread, futex, bits); };
  int64_t left = std::ranges::count_if(Threads(), waits);
  const int64_t count = std::min<int64_t>(left, most);
  int64_t to_wake = count;
  for (Thread& thread : Threads()) {
    if (!waits(thread)) continue;
    if (to_wake == left || static_cast<int64_t>(schedule.chance.Below(left)) < to_wake) {
      Wake(thread);
      thread.wait.futex = nullptr;
      --to_wake;
    }
    --left;
  }
  return count;
}

int64_t WaitOnFutex(const Call& call, int64_t deadline, uint32_t bits) {
  const auto* futex = call.Pointer<const int>(0);
  if (*futex != call.Int(2)) return -EAGAIN;
  if (!HasSignalToTake()) {
    if (!Block({Waiting::kFutex, deadline, futex, bits})) return -ETIMEDOUT;
    // A wake that has been counted must not be lost to a signal.
    if (current->wait.futex == nullptr || !HasSignalToTake()) return 0;
  }
  return deadline == kNever ? kRestart : -EINTR;
}

int64_t Requeue(const Call& call) {
  int64_t count = WakeFutex(call.Pointer<void>(0), call.Int(2));
  int left = call.Int(3);
  for (Thread& thread : Threads()) {
    if (!WaitsOn(thread, call.Pointer<void>(0), FUTEX_BITSET_MATCH_ANY) || left-- <= 0) continue;
    thread.wait.futex = call.Pointer<void>(4);
    ++count;
  }
  return count;
}

int64_t Futex(const Call& call) {
  const auto* timeout = call.Pointer<const timespec>(3);
  const bool is_real_time = (call.Int(1) & FUTEX_CLOCK_REALTIME) != 0;
  switch (call.Int(1) & FUTEX_CMD_MASK) {
    case FUTEX_WAIT:
      return WaitOnFutex(call, DeadlineAfter(timeout), FUTEX_BITSET_MATCH_ANY);
    case FUTEX_WAIT_BITSET:
      return WaitOnFutex(call, DeadlineAt(is_real_time ? CLOCK_REALTIME : CLOCK_MONOTONIC, timeout),
                         call.Int(5));
    case FUTEX_WAKE:
      return WakeFutex(call.Pointer<void>(0), call.Int(2));
    case FUTEX_WAKE_BITSET:
      return WakeFutex(call.Pointer<void>(0), call.Int(2), call.Int(5));
    case FUTEX_CMP_REQUEUE:
      return *call.Pointer<int>(0) == call.Int(5) ? Requeue(call) : -EAGAIN;
    case FUTEX_REQUEUE:
      return Requeue(call);
    default:
      Refuse("uses a futex with priority inheritance or FUTEX_WAKE_OP");
  }
}

struct NewThreadStart {
  Thread* thread;
  ucontext_t* context;
};

void RunNewThread(void* argument) {
  const NewThreadStart start = *static_cast<NewThreadStart*>(argument);
  TrapCallsOfThisThread();
  Park(*start.thread);
  TakeSignal(*start.context);
  WeftResume(start.context);
}

// The real thread starts on its handler stack, with a copy of the caller's registers to resume.
int64_t Clone(const Call& call) {
  const uint64_t flags = call.arguments[0];
  if ((flags & CLONE_THREAD) == 0) Refuse("starts another process (fork, system or posix_spawn)");
  Thread* thread = NewThread();
  if (thread == nullptr) return -EAGAIN;
  ucontext_t* context = PushContext(*call.context, thread->handler_stack + kHandlerStackSize);
  context->uc_stack = {thread->handler_stack, 0, kHandlerStackSize};
  context->uc_mcontext.gregs[REG_RAX] = 0;
  context->uc_mcontext.gregs[REG_RSP] = call.arguments[1];
  auto* start = reinterpret_cast<NewThreadStart*>(context) - 1;
  *start = {thread, context};

  constexpr uint64_t kIdFlags = CLONE_PARENT_SETTID | CLONE_CHILD_SETTID;
  const int64_t real_id = WeftClone((flags & ~kIdFlags) | CLONE_CHILD_CLEARTID, start, RunNewThread,
                                    &thread->real_id, call.arguments[4], start);
  if (real_id < 0) Refuse("cannot have another thread on this machine");
  thread->real_id = static_cast<int32_t>(real_id);
  thread->blocked_signals = current->blocked_signals;
  if ((flags & CLONE_PARENT_SETTID) != 0) *call.Pointer<int>(2) = thread->id;
  if ((flags & CLONE_CHILD_SETTID) != 0) *call.Pointer<int>(3) = thread->id;
  if ((flags & CLONE_CHILD_CLEARTID) != 0) thread->clear_at_exit = call.Pointer<int>(3);
  return thread->id;
}

// From here on the thread touches only its handler stack, so a joiner may free the other.
[[noreturn]] void ExitThread(int status) {
  if (std::ranges::count_if(Threads(), &Thread::is_live) == 1) End(Report::kExited, status & 0xff);
  if (current->clear_at_exit != nullptr) {
    *current->clear_at_exit = 0;
    WakeFutex(current->clear_at_exit, 1);
  }
  const bool is_first = current == Threads().data();
  Thread& self = *current;
  LeaveThread();
  // Without its first thread, a process would lose /proc/self.
  if (is_first) Park(self);
  while (true) Raw(SYS_exit, 0);
}

}  // namespace

Result ThreadCall(const Call& call) {
  switch (call.number) {
    case SYS_futex:
      return Futex(call);
    case SYS_sched_yield:
      Yield();
      return 0;
    case SYS_getpid:
      return baton->process_id;
    case SYS_gettid:
      return current->id;
    case SYS_clone:
      return Clone(call);
    case SYS_fork:
    case SYS_vfork:
      Refuse("starts another process (fork, system or posix_spawn)");
    case SYS_set_tid_address:
      current->clear_at_exit = call.Pointer<int>(0);
      return current->id;
    // With these, the kernel would write to a thread's memory at moments of its own.
    case SYS_set_robust_list:
      return 0;
    case SYS_rseq:
    case SYS_clone3:  // libc then uses clone.
      return -ENOSYS;
    case SYS_exit:
      ExitThread(call.Int(0));
    case SYS_exit_group:
      End(Report::kExited, call.Int(0) & 0xff);
    default:
      return std::nullopt;
  }
}

}  // namespace weft::lockstep
