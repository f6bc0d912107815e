// System calls: those that are trapped, and the library's own.
//
// The library starts before libc and runs inside a signal handler, so it uses nothing of libc but
// the mem* and str* functions, allocates nothing, and has no constructor but its one entry point.
#pragma once

#include <sys/syscall.h>
#include <sys/ucontext.h>

#include <array>
#include <bit>
#include <cerrno>
#include <cstdint>
#include <optional>
#include <type_traits>

extern "C" {
// The kernel lets through the calls that are made between these two labels.
extern const char weft_untrapped_begin[];  // NOLINT(readability-identifier-naming): from assembly.
extern const char weft_untrapped_end[];    // NOLINT(readability-identifier-naming)
int64_t WeftRawCall(int64_t number, const int64_t* arguments);
// What our real signal handlers return to.
void WeftReturnFromSignal();
// Goes on from `context`, as a return from a signal does.
[[noreturn]] void WeftResume(ucontext_t* context);
// Starts a real thread that calls `start(argument)` on `stack`. The kernel clears `alive` at its
// end.
int64_t WeftClone(uint64_t flags, void* stack, void (*start)(void*), void* alive, uint64_t tls,
                  void* argument);
}

namespace weft::lockstep {

// Not a call of Linux: code that runs outside the trap handler enters it by this.
inline constexpr int64_t kReschedule = 0x7765;
// The result of a call that a signal has interrupted, and which SA_RESTART begins again.
inline constexpr int64_t kRestart = -512;

template <typename Value>
int64_t AsArgument(Value value) {
  if constexpr (std::is_pointer_v<Value>) {
    return std::bit_cast<int64_t>(value);
  } else if constexpr (std::is_null_pointer_v<Value>) {
    return 0;
  } else {
    return static_cast<int64_t>(value);
  }
}

// A real system call. An error is a negative errno.
template <typename... Values>
int64_t Raw(int64_t number, Values... values) {
  const std::array<int64_t, 6> arguments{AsArgument(values)...};
  return WeftRawCall(number, arguments.data());
}

struct Call {
  template <typename Type>
  Type* Pointer(size_t index) const {
    return std::bit_cast<Type*>(arguments[index]);
  }
  int Int(size_t index) const { return static_cast<int>(arguments[index]); }
  // Has the kernel carry it out.
  int64_t Pass() const { return WeftRawCall(number, arguments.data()); }

  int64_t number;
  std::array<int64_t, 6> arguments;
  ucontext_t* context;
};

// Each emulates the calls of one family, and returns nothing for the others.
using Result = std::optional<int64_t>;
Result ThreadCall(const Call& call);
Result TransferCall(const Call& call);
Result PollCall(const Call& call);
Result ClockCall(const Call& call);
Result TimerCall(const Call& call);
Result SignalCall(const Call& call);
Result DescriptorCall(const Call& call);
Result SocketCall(const Call& call);
Result PathCall(const Call& call);
Result MachineCall(const Call& call);

// Copies the registers of `context` to just below `top`, laid out as the kernel does for a handler.
ucontext_t* PushContext(const ucontext_t& context, char* top);
// Gives `to` the registers of `from`.
void CopyRegisters(const ucontext_t& from, ucontext_t& to);

}  // namespace weft::lockstep
