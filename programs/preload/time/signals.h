// Signals are virtual: the masks, the handlers and what is pending are kept here, and a handler is
// entered by changing the registers that a trap returns to.
#pragma once

#include <csignal>
#include <cstdint>

#include "programs/preload/time/threads.h"

namespace weft::lockstep {

// The kernel's struct sigaction, which is not libc's.
struct Action {
  uint64_t handler = 0;
  uint64_t flags = 0;
  uint64_t restorer = 0;
  uint64_t mask = 0;
};

struct SignalSource {
  int code = SI_KERNEL;
  int sender = 0;  // Or the timer's ID.
  sigval value{};
};

// For the whole process if `thread` is null. A signal that is pending already is not queued again.
void PostSignal(int signal, Thread* thread, const SignalSource& source);
bool HasHandler(int signal);

// These are about the current thread.
bool HasSignalToTake();
uint64_t PendingSignals();
// Takes one of `signals` that is pending, blocked or not. Its number is 0 if there is none.
siginfo_t DequeueSignal(uint64_t signals);
// Until the end of this call, if `mask` is not null.
void UseSignalMask(const uint64_t* mask);

// Enters the handler of a pending signal, or ends the program. If `interrupted_call` is not
// negative, `context` is at the end of that call, which returns EINTR or is begun again.
void TakeSignal(ucontext_t& context, int64_t interrupted_call = -1);
// The same for a real fault.
void TakeFault(const siginfo_t& fault, ucontext_t& context);
// Emulates rt_sigreturn.
void ReturnFromHandler(ucontext_t& context);

}  // namespace weft::lockstep
