// The program's threads, of which one runs at a time, and the clock that they share.
#pragma once

#include <poll.h>
#include <pthread.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <span>

#include "programs/preload/time/baton.h"
#include "programs/preload/time/schedule.h"

namespace weft::lockstep {

inline constexpr int64_t kSwitchPointCost = 200;
inline constexpr size_t kHandlerStackSize = size_t{128} << 10;

struct Wait {
  Waiting what = Waiting::kNothing;
  int64_t deadline = kNever;
  const void* futex = nullptr;
  uint32_t futex_bits = 0;
  std::span<const pollfd> descriptors;
  uint64_t signals = 0;  // They wake the thread although it blocks them.
};

struct Thread {
  bool is_live() const { return id != 0; }
  bool is_runnable() const { return is_live() && wait.what == Waiting::kNothing; }

  int id = 0;  // Virtual; 0 while the slot is free.
  Wait wait;
  bool has_timed_out = false;
  int* clear_at_exit = nullptr;
  const pthread_mutex_t* wanted_mutex = nullptr;
  pollfd* descriptor_in_use = nullptr;
  int64_t polling_since = kNever;
  int fruitless_calls = 0;
  int points_after_timeout = 0;  // How many more count as coming just after a timeout.
  int64_t calls_since_wait = 0;

  uint64_t blocked_signals = 0;
  uint64_t pending_signals = 0;
  // The mask to go back to after a call, such as ppoll, that has one of its own.
  uint64_t saved_mask = 0;
  bool has_saved_mask = false;
  stack_t signal_stack{.ss_flags = SS_DISABLE};

  // These belong to the slot, and outlast its thread.
  std::atomic<uint32_t> may_run = 0;
  std::atomic<int32_t> real_id = 0;  // The kernel clears it when the thread has gone.
  char* handler_stack = nullptr;
};

extern constinit Baton* baton;
extern constinit Thread* current;
extern constinit Schedule schedule;
// The time for which the program has run, and not waited.
extern constinit int64_t busy_time;

// The slots that have ever been used, the first thread's first.
std::span<Thread> Threads();
// A free slot, with its handler stack; null if there is none.
Thread* NewThread();

// Gives the baton to `weft`, and returns when it is back.
void HandOver();
void Unpark(Thread& thread);
// Returns when it is the turn of `self`.
void Park(Thread& self);

// The rest may switch threads, and so must be called inside the trap handler.

// Waits for the first turn.
void BeginFirstTurn();
// Lets `weft` answer a request. No other thread runs meanwhile, as none would in a system call.
void MeetWeft();
// Runs others until the thread is woken, which may be for nothing. False if its deadline has come.
bool Block(const Wait& wait);
// For a thread that polls. The longer it has found nothing, the longer it waits, so that a second
// of spinning costs little; but whatever may give it work wakes it at once.
void Yield();
// A call that does not wait has found nothing. Many in a row are polling.
void NoteFruitlessCall();
// Hands the baton on for good.
void LeaveThread();
// Time passes, and another thread may run.
void SwitchPoint(int64_t cost = kSwitchPointCost);
// Carries out what ReachSwitchPoint has found to be due.
void Reschedule();

// The part of SwitchPoint that is safe anywhere. If it is true, Reschedule must follow.
bool ReachSwitchPoint(int64_t cost);
// As SwitchPoint, for code outside the trap handler.
void SwitchPointOutsideTrap(int64_t cost);

inline void Wake(Thread& thread) { thread.wait.what = Waiting::kNothing; }
// The thread has done something that others may see, so `weft` must be met soon.
void NoteEffect();
void NoteDeadline(int64_t deadline);

}  // namespace weft::lockstep
