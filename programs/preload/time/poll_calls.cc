// poll, select and epoll_wait: the kernel is asked with no timeout, and the waiting is done here.
#include <sys/select.h>

#include <algorithm>
#include <cstring>

#include "programs/preload/time/call.h"
#include "programs/preload/time/clocks.h"
#include "programs/preload/time/descriptors.h"
#include "programs/preload/time/signals.h"

namespace weft::lockstep {
namespace {

int64_t DeadlineInMilliseconds(int timeout) {
  return timeout < 0 ? kNever : baton->now + int64_t{timeout} * 1'000'000;
}

// Calls `look` until it finds something.
template <typename Look>
int64_t AwaitAny(std::span<const pollfd> wanted, int64_t deadline, const uint64_t* mask,
                 Look look) {
  const bool is_only_a_look = deadline <= baton->now;
  UseSignalMask(mask);
  while (true) {
    const int64_t count = look();
    if (count == -EINTR) continue;  // A probe has met the call.
    if (count != 0) return count;
    if (HasSignalToTake()) return -EINTR;
    WatchDescriptors(wanted);
    if (is_only_a_look) NoteFruitlessCall();
    if (deadline <= baton->now) return 0;
    Block({.what = Waiting::kDescriptors, .deadline = deadline, .descriptors = wanted});
  }
}

int64_t Poll(const Call& call, int64_t deadline, const uint64_t* mask) {
  const std::span wanted(call.Pointer<pollfd>(0), static_cast<uint32_t>(call.Int(1)));
  return AwaitAny(wanted, deadline, mask,
                  [&] { return Raw(SYS_poll, wanted.data(), wanted.size(), 0); });
}

int64_t WaitForEpoll(const Call& call, int64_t deadline, const uint64_t* mask) {
  const pollfd wanted{call.Int(0), POLLIN};
  return AwaitAny({&wanted, 1}, deadline, mask, [&] {
    return Raw(SYS_epoll_wait, call.Int(0), call.arguments[1], call.Int(2), 0);
  });
}

template <typename Timeout>
int64_t Select(const Call& call, Timeout* timeout, const uint64_t* mask) {
  constexpr std::array<int16_t, 3> kEvents{POLLIN, POLLOUT, POLLPRI};
  if (call.Int(0) < 0) return -EINVAL;
  const int count = std::min(call.Int(0), FD_SETSIZE);
  const size_t bytes = (count + 63) / 64 * sizeof(uint64_t);
  std::array<fd_set, 3> sets{};
  for (size_t set = 0; set < sets.size(); ++set) {
    if (const void* given = call.Pointer<void>(set + 1)) std::memcpy(&sets[set], given, bytes);
  }
  std::array<pollfd, FD_SETSIZE> wanted;
  size_t used = 0;
  for (int number = 0; number < count; ++number) {
    pollfd one{number};
    for (size_t set = 0; set < sets.size(); ++set) {
      if (FD_ISSET(number, &sets[set])) one.events |= kEvents[set];
    }
    if (one.events != 0) wanted[used++] = one;
  }
  const int64_t deadline = timeout == nullptr ? kNever : baton->now + Nanoseconds(*timeout);
  std::array<fd_set, 3> found;
  const int64_t result = AwaitAny({wanted.data(), used}, deadline, mask, [&] {
    found = sets;
    timeval none{};
    return Raw(SYS_select, count, found.data(), &found[1], &found[2], &none);
  });
  for (size_t set = 0; set < sets.size() && result >= 0; ++set) {
    if (void* given = call.Pointer<void>(set + 1)) std::memcpy(given, &found[set], bytes);
  }
  if (timeout == nullptr) return result;
  const int64_t left = std::max<int64_t>(deadline - baton->now, 0);
  if constexpr (std::is_same_v<Timeout, timeval>) {
    *timeout = AsTimeval(left);
  } else {
    *timeout = AsTimespec(left);
  }
  return result;
}

}  // namespace

Result PollCall(const Call& call) {
  switch (call.number) {
    case SYS_poll:
      return Poll(call, DeadlineInMilliseconds(call.Int(2)), nullptr);
    case SYS_ppoll:
      return Poll(call, DeadlineAfter(call.Pointer<timespec>(2)), call.Pointer<uint64_t>(3));
    case SYS_epoll_wait:
      return WaitForEpoll(call, DeadlineInMilliseconds(call.Int(3)), nullptr);
    case SYS_epoll_pwait:
      return WaitForEpoll(call, DeadlineInMilliseconds(call.Int(3)), call.Pointer<uint64_t>(4));
    case SYS_epoll_pwait2:
      return WaitForEpoll(call, DeadlineAfter(call.Pointer<timespec>(3)),
                          call.Pointer<uint64_t>(4));
    case SYS_select:
      return Select(call, call.Pointer<timeval>(4), nullptr);
    case SYS_pselect6:
      return Select(call, call.Pointer<timespec>(4),
                    call.arguments[5] == 0 ? nullptr : *call.Pointer<const uint64_t*>(5));
    default:
      return std::nullopt;
  }
}

}  // namespace weft::lockstep
