#include "programs/preload/time/reports.h"

#include <linux/futex.h>
#include <unwind.h>

#include <algorithm>
#include <utility>

#include "programs/preload/time/call.h"
#include "programs/preload/time/signals.h"
#include "programs/preload/time/timers.h"

namespace weft::lockstep {

constinit bool is_reporting = false;

namespace {

constinit std::atomic<uint32_t> stack_is_shown = 0;

// The ID of the thread that holds the mutex that `thread` waits for, or 0.
int MutexOwnerFor(const Thread& thread) {
  const bool waits =
      thread.wait.what == Waiting::kFutex && thread.wait.futex == thread.wanted_mutex;
  return waits ? thread.wanted_mutex->__data.__owner : 0;
}

bool HasEnded(int id) {
  return std::ranges::none_of(
      Threads(), [id](const Thread& thread) { return thread.is_live() && thread.id == id; });
}

bool IsBlocked(const Thread& thread) {
  return thread.wait.what == Waiting::kFutex && thread.wait.deadline == kNever;
}

// The frames before the signal frame are the library's own.
_Unwind_Reason_Code AddFrame(_Unwind_Context* context, void* argument) {
  Stack& stack = *static_cast<Stack*>(argument);
  int was_interrupted = 0;
  const uint64_t address = _Unwind_GetIPInfo(context, &was_interrupted);
  if (address == 0 || (stack.depth == 0 && was_interrupted == 0)) return _URC_NO_REASON;
  stack.frames[stack.depth++] = was_interrupted != 0 ? address : address - 1;
  return stack.depth < stack.frames.size() ? _URC_NO_REASON : _URC_END_OF_STACK;
}

void ShowStack(const Thread& thread) {
  if (baton->stack_count == baton->stacks.size()) return;
  Stack& stack = baton->stacks[baton->stack_count++];
  stack = {thread.id, thread.wait.what, MutexOwnerFor(thread)};
  if (stack.mutex_owner >= baton->process_id) {
    stack.waiting = HasEnded(stack.mutex_owner) ? Waiting::kOrphanedMutex : Waiting::kMutex;
  }
  _Unwind_Backtrace(AddFrame, &stack);
}

// Follows the threads that own the wanted mutex, or that are being joined.
bool WaitsForever(const Thread& first) {
  const Thread* thread = &first;
  for (size_t steps = 0; steps <= Threads().size(); ++steps) {
    if (!IsBlocked(*thread)) return false;
    const int owner = MutexOwnerFor(*thread);
    const auto next = std::ranges::find_if(Threads(), [&](const Thread& other) {
      return other.is_live() && (other.id == owner || other.clear_at_exit == thread->wait.futex);
    });
    if (next == Threads().end()) return owner >= baton->process_id;
    thread = &*next;
  }
  return true;
}

void Diagnose() {
  baton->has_lock_cycle = std::ranges::any_of(Threads(), WaitsForever);
  baton->is_all_blocked =
      NextTimer() == kNever && std::ranges::all_of(Threads(), [](const Thread& thread) {
        return !thread.is_live() || IsBlocked(thread);
      });
  baton->is_main_blocked = IsBlocked(Threads().front());
  baton->catches_signals = HasHandler(SIGTERM) || HasHandler(SIGINT);
}

void ShowAllStacks() {
  baton->stack_count = 0;
  for (Thread& thread : Threads()) {
    if (!thread.is_live()) continue;
    if (&thread == current) {
      ShowStack(thread);
      continue;
    }
    Unpark(thread);
    while (stack_is_shown.exchange(0) == 0) Raw(SYS_futex, &stack_is_shown, FUTEX_WAIT_PRIVATE, 0);
  }
}

}  // namespace

void End(Report report, int code) {
  // A stack that is damaged makes the unwinder fault, which comes here again.
  if (!std::exchange(is_reporting, true)) {
    baton->report = report;
    baton->code = code;
    baton->stack_count = 0;
    if (report != Report::kExited) ShowStack(*current);
  }
  while (true) HandOver();
}

void Refuse(std::string_view what, std::string_view detail) {
  auto* next = baton->text.begin();
  for (const std::string_view part : {what, detail}) {
    next = std::copy_n(part.begin(), std::min<size_t>(part.size(), baton->text.end() - 1 - next),
                       next);
  }
  *next = '\0';
  End(Report::kRefused, 0);
}

void ShowStacks() {
  is_reporting = true;
  Diagnose();
  ShowAllStacks();
  is_reporting = false;
}

void ShowStackAndReturnBaton(Thread& self) {
  ShowStack(self);
  stack_is_shown = 1;
  Raw(SYS_futex, &stack_is_shown, FUTEX_WAKE_PRIVATE, 1);
}

}  // namespace weft::lockstep
