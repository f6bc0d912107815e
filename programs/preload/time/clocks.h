// Every clock that a program can read shows the run's time.
#pragma once

#include <elf.h>
#include <sys/time.h>

#include <cstdint>
#include <ctime>

namespace weft::lockstep {

inline constexpr int64_t kSecond = 1'000'000'000;
inline constexpr int64_t kCyclesPerNanosecond = 2;

// These saturate, at a length that no run reaches.
int64_t Nanoseconds(const timespec& time);
int64_t Nanoseconds(const timeval& time);
inline timespec AsTimespec(int64_t time) { return {time / kSecond, time % kSecond}; }
inline timeval AsTimeval(int64_t time) { return {time / kSecond, time % kSecond / 1000}; }

// Each is kNever for null.
int64_t DeadlineAfter(const timespec* timeout);
int64_t DeadlineAt(clockid_t clock, const timespec* time);

// What rdtsc returns. It is a switch point, inside the trap handler.
uint64_t ReadCycles();
// The thread has done something else than read a clock.
void EndClockReadings();

// Clocks are read in the vDSO, with no system call, also from inside libc. This sends its functions
// here. False if it cannot be written.
bool RedirectVdso(const Elf64_Ehdr& vdso);

}  // namespace weft::lockstep
