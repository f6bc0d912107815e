// A thread that spins on memory makes no call, and would keep the baton for ever. When one has run
// for a while, `weft` probes it, and it is stepped one instruction at a time. If it comes back to
// the same registers without having stored anything, only somebody else can end its loop, so it
// yields, always at the loop's lowest address. The moment of the probe thus changes nothing.
#pragma once

#include <sys/ucontext.h>

namespace weft::lockstep {

// Starts to step the thread that `context` belongs to.
void BeginStepping(ucontext_t& context);
// After each step. False if the trap is not one of ours.
bool Step(ucontext_t& context);

}  // namespace weft::lockstep
