#include "programs/preload/time/clocks.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/times.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <string_view>

#include "programs/preload/time/call.h"
#include "programs/preload/time/signals.h"
#include "programs/preload/time/threads.h"

namespace weft::lockstep {
namespace {

// A run starts on 1 January 2024, on a machine that has been up for a while.
constexpr int64_t kCalendarAtStart = 1'704'067'200 * kSecond;
constexpr int64_t kUptimeAtStart = 1000 * kSecond;
constexpr int64_t kMostSeconds = 4'000'000'000;
// Linux's default timer slack. It keeps a loop of tiny sleeps from crawling.
constexpr int64_t kShortestSleep = 50'000;

enum class Reading : uint8_t { kNone, kClock, kCycles };
constinit Reading last_reading = Reading::kNone;
constinit int64_t reading_since = 0;

// Readings in a row are a busy wait. They take ever longer, so that it ends soon, and under 2%
// late.
int64_t CostOf(Reading reading) {
  constexpr int64_t kCheapest = 20;
  constexpr int64_t kDearest = 100'000;
  if (last_reading != reading) reading_since = busy_time;
  last_reading = reading;
  return std::clamp((busy_time - reading_since) / 64, kCheapest, kDearest);
}

int64_t OffsetOf(clockid_t clock) {
  const bool is_calendar = clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE ||
                           clock == CLOCK_REALTIME_ALARM || clock == CLOCK_TAI;
  return is_calendar ? kCalendarAtStart : kUptimeAtStart;
}

int64_t ValueOf(clockid_t clock) {
  const bool is_processor_time =
      clock < 0 || clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID;
  return is_processor_time ? busy_time : baton->now + OffsetOf(clock);
}

int64_t GetClock(clockid_t clock, timespec* time) {
  if (clock > CLOCK_TAI) return -EINVAL;
  *time = AsTimespec(ValueOf(clock));
  return 0;
}

int64_t GetTimeOfDay(timeval* time, struct timezone* zone) {
  if (time != nullptr) *time = AsTimeval(ValueOf(CLOCK_REALTIME));
  if (zone != nullptr) *zone = {};
  return 0;
}

int64_t GetSeconds(time_t* out) {
  const time_t seconds = ValueOf(CLOCK_REALTIME) / kSecond;
  if (out != nullptr) *out = seconds;
  return seconds;
}

int64_t GetCpu(unsigned* cpu, unsigned* node) {
  if (cpu != nullptr) *cpu = 0;
  if (node != nullptr) *node = 0;
  return 0;
}

// libc then makes the system call.
int64_t NoVdsoRandom() { return -ENOSYS; }

template <auto kRead, typename... Arguments>
int64_t FromVdso(Arguments... arguments) {
  SwitchPointOutsideTrap(CostOf(Reading::kClock));
  return kRead(arguments...);
}

int64_t ReplacementOf(std::string_view name) {
  if (name == "__vdso_clock_gettime") return AsArgument(&FromVdso<GetClock, clockid_t, timespec*>);
  if (name == "__vdso_gettimeofday") {
    return AsArgument(&FromVdso<GetTimeOfDay, timeval*, struct timezone*>);
  }
  if (name == "__vdso_time") return AsArgument(&FromVdso<GetSeconds, time_t*>);
  if (name == "__vdso_getcpu") return AsArgument(&GetCpu);
  return name == "__vdso_getrandom" ? AsArgument(&NoVdsoRandom) : 0;
}

bool WriteJump(int64_t memory, const char* from, int64_t to) {
  // movabs $to, %rax; jmp *%rax
  std::array<uint8_t, 12> code{0x48, 0xb8, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xe0};
  for (int byte = 0; byte < 8; ++byte) code[2 + byte] = to >> 8 * byte;
  return Raw(SYS_pwrite64, memory, code.data(), code.size(), from) == std::ssize(code);
}

int64_t Sleep(clockid_t clock, bool is_absolute, const timespec& time, timespec* left) {
  if (time.tv_sec < 0 || time.tv_nsec < 0 || time.tv_nsec >= kSecond) return -EINVAL;
  const int64_t deadline = is_absolute ? DeadlineAt(clock, &time)
                                       : baton->now + std::max(Nanoseconds(time), kShortestSleep);
  while (!HasSignalToTake()) {
    if (!Block({Waiting::kSleep, deadline})) return 0;
  }
  if (left != nullptr && !is_absolute)
    *left = AsTimespec(std::max<int64_t>(deadline - baton->now, 0));
  return -EINTR;
}

}  // namespace

int64_t Nanoseconds(const timespec& time) {
  return std::clamp<int64_t>(time.tv_sec, 0, kMostSeconds) * kSecond +
         std::clamp<int64_t>(time.tv_nsec, 0, kMostSeconds * 1000);
}

int64_t Nanoseconds(const timeval& time) {
  return Nanoseconds(timespec{time.tv_sec, std::min(time.tv_usec, kMostSeconds) * 1000});
}

int64_t DeadlineAfter(const timespec* timeout) {
  return timeout == nullptr ? kNever : baton->now + Nanoseconds(*timeout);
}

int64_t DeadlineAt(clockid_t clock, const timespec* time) {
  return time == nullptr ? kNever : std::max(Nanoseconds(*time) - OffsetOf(clock), baton->now);
}

uint64_t ReadCycles() {
  SwitchPoint(CostOf(Reading::kCycles));
  return ValueOf(CLOCK_MONOTONIC) * kCyclesPerNanosecond;
}

void EndClockReadings() { last_reading = Reading::kNone; }

bool RedirectVdso(const Elf64_Ehdr& vdso) {
  const auto* image = reinterpret_cast<const char*>(&vdso);
  const std::span sections(reinterpret_cast<const Elf64_Shdr*>(image + vdso.e_shoff), vdso.e_shnum);
  const auto table = std::ranges::find(sections, Elf64_Word{SHT_DYNSYM}, &Elf64_Shdr::sh_type);
  if (table == sections.end()) return false;
  const char* names = image + sections[table->sh_link].sh_offset;
  const int64_t memory = Raw(SYS_open, "/proc/self/mem", O_RDWR);
  bool is_written = true;
  for (const Elf64_Sym& symbol :
       std::span(reinterpret_cast<const Elf64_Sym*>(image + table->sh_offset),
                 table->sh_size / sizeof(Elf64_Sym))) {
    const int64_t replacement = ReplacementOf(names + symbol.st_name);
    if (replacement != 0) is_written &= WriteJump(memory, image + symbol.st_value, replacement);
  }
  Raw(SYS_close, memory);
  return is_written;
}

Result ClockCall(const Call& call) {
  constexpr int64_t kTick = kSecond / 100;
  switch (call.number) {
    case SYS_nanosleep:
      return Sleep(CLOCK_MONOTONIC, false, *call.Pointer<timespec>(0), call.Pointer<timespec>(1));
    case SYS_clock_nanosleep:
      return Sleep(call.Int(0), (call.Int(1) & TIMER_ABSTIME) != 0, *call.Pointer<timespec>(2),
                   call.Pointer<timespec>(3));
    case SYS_clock_gettime:
      return GetClock(call.Int(0), call.Pointer<timespec>(1));
    case SYS_gettimeofday:
      return GetTimeOfDay(call.Pointer<timeval>(0), call.Pointer<struct timezone>(1));
    case SYS_time:
      return GetSeconds(call.Pointer<time_t>(0));
    case SYS_getcpu:
      return GetCpu(call.Pointer<unsigned>(0), call.Pointer<unsigned>(1));
    case SYS_clock_getres:
      if (auto* resolution = call.Pointer<timespec>(1)) *resolution = {0, 1};
      return 0;
    case SYS_getrusage:
      *call.Pointer<rusage>(1) = {.ru_utime = AsTimeval(busy_time)};
      return 0;
    case SYS_times:
      if (auto* used = call.Pointer<tms>(0)) *used = {.tms_utime = busy_time / kTick};
      return ValueOf(CLOCK_MONOTONIC) / kTick;
    default:
      return std::nullopt;
  }
}

}  // namespace weft::lockstep
