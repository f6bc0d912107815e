// The library's start, and the handler that every system call of the program arrives at.
#pragma once

namespace weft::lockstep {

// Syscall user dispatch is not inherited, so each thread turns it on.
void TrapCallsOfThisThread();

}  // namespace weft::lockstep
