// alarm, setitimer, POSIX timers and timerfd.
#pragma once

#include <cstdint>

namespace weft::lockstep {

// kNever if none is set.
int64_t NextTimer();
void FireTimers();
void DeleteTimerOf(int descriptor);

}  // namespace weft::lockstep
