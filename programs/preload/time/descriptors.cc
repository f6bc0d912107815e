#include "programs/preload/time/descriptors.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>

#include "programs/preload/time/call.h"
#include "programs/preload/time/clocks.h"
#include "programs/preload/time/signals.h"
#include "programs/preload/time/timers.h"

namespace weft::lockstep {
namespace {

// Numbers from here on are seldom the program's, and so do not disturb those that it gets next.
constexpr int kFirstSpareNumber = 900;
constexpr int64_t kLockRetryInterval = 1'000'000;

constinit std::array<Descriptor, kMaxDescriptors> table;
constinit int numbers_used = 0;
constinit Descriptor not_open;

void Forget(int number) {
  if (number < 0 || number >= kMaxDescriptors) return;
  for (const Thread& thread : Threads()) {
    pollfd* in_use = thread.descriptor_in_use;
    if (!thread.is_live() || in_use == nullptr || in_use->fd != number) continue;
    in_use->fd = static_cast<int>(Raw(SYS_fcntl, number, F_DUPFD_CLOEXEC, kFirstSpareNumber));
    DescriptorOf(in_use->fd) = table[number];
    DescriptorOf(in_use->fd).watched_events = 0;
    WatchDescriptors({in_use, 1});
  }
  if (table[number].watched_events != 0)
    Raw(SYS_epoll_ctl, kWaitsDescriptor, EPOLL_CTL_DEL, number, 0);
  table[number] = {};
  DeleteTimerOf(number);
  baton->opened_or_closed = true;
  NoteEffect();
}

int64_t Close(int number) {
  if (number == kWaitsDescriptor) return -EBADF;
  Forget(number);
  return Raw(SYS_close, number);
}

int64_t CloseRange(const Call& call) {
  if (call.Int(2) != 0) return 0;  // The flags matter only to exec and fork.
  const auto last = std::min<uint32_t>(call.Int(1), kMaxDescriptors - 1);
  for (uint32_t number = call.Int(0); number <= last; ++number) Close(static_cast<int>(number));
  return 0;
}

int64_t Duplicate(const Call& call) {
  const Descriptor original = DescriptorOf(call.Int(0));
  if (call.number == SYS_dup2 || call.number == SYS_dup3) {
    if (call.Int(1) == kWaitsDescriptor) return -EBUSY;
    if (call.Int(0) == call.Int(1) || Raw(SYS_fcntl, call.Int(0), F_GETFD) < 0) return call.Pass();
    Forget(call.Int(1));
  }
  const int64_t copy = call.Pass();
  if (copy < 0) return copy;
  DescriptorOf(static_cast<int>(copy)) = original;
  DescriptorOf(static_cast<int>(copy)).watched_events = 0;
  return copy;
}

// Nothing announces that a file's lock is free.
int64_t Lock(Call without_waiting) {
  while (true) {
    const int64_t result = without_waiting.Pass();
    if (result != -EAGAIN && result != -EACCES) return result;
    if (HasSignalToTake()) return kRestart;
    Block({Waiting::kStall, baton->now + kLockRetryInterval});
  }
}

int64_t Control(const Call& call) {
  switch (call.Int(1)) {
    case F_DUPFD:
    case F_DUPFD_CLOEXEC:
      return Duplicate(call);
    case F_SETLKW:
      return Lock({SYS_fcntl, {call.arguments[0], F_SETLK, call.arguments[2]}});
    case F_OFD_SETLKW:
      return Lock({SYS_fcntl, {call.arguments[0], F_OFD_SETLK, call.arguments[2]}});
    default:
      return call.Pass();
  }
}

int64_t MakeSignalDescriptor(int number, uint64_t signals, int flags) {
  if (number < 0) number = static_cast<int>(Raw(SYS_eventfd2, 0, flags));
  if (number < 0) return number;
  Descriptor& descriptor = DescriptorOf(number);
  descriptor.kind = Kind::kSignals;
  descriptor.signals = signals;
  if ((PendingSignals() & signals) != 0) AddToEventDescriptor(number, 1);
  return number;
}

}  // namespace

Descriptor& DescriptorOf(int number) {
  if (number < 0 || number >= kMaxDescriptors) return not_open = {Kind::kFile};
  Descriptor& descriptor = table[number];
  if (descriptor.kind != Kind::kUnknown) return descriptor;
  struct stat status;
  if (Raw(SYS_fstat, number, &status) != 0) return not_open = {Kind::kFile};
  const mode_t type = status.st_mode & S_IFMT;
  const bool is_anonymous = type == 0;  // An eventfd, or an epoll descriptor.
  descriptor.kind = type == S_IFSOCK                  ? Kind::kSocket
                    : type == S_IFIFO || is_anonymous ? Kind::kPipe
                                                      : Kind::kFile;
  numbers_used = std::max(numbers_used, number + 1);
  return descriptor;
}

bool IsNonblocking(int number) { return (Raw(SYS_fcntl, number, F_GETFL) & O_NONBLOCK) != 0; }

void WatchDescriptors(std::span<const pollfd> wanted) {
  for (const pollfd& one : wanted) {
    Descriptor& descriptor = DescriptorOf(one.fd);
    epoll_event event{descriptor.watched_events | static_cast<uint16_t>(one.events) | EPOLLET,
                      {.fd = one.fd}};
    if (descriptor.kind == Kind::kFile || event.events == descriptor.watched_events) continue;
    const int operation = descriptor.watched_events == 0 ? EPOLL_CTL_ADD : EPOLL_CTL_MOD;
    Raw(SYS_epoll_ctl, kWaitsDescriptor, operation, one.fd, &event);
    descriptor.watched_events = event.events;
  }
}

bool WakeWaitersOfChangedDescriptors() {
  std::array<epoll_event, 32> events;
  int64_t total = 0;
  for (int64_t count = std::ssize(events); count == std::ssize(events); total += count) {
    count = std::max<int64_t>(
        Raw(SYS_epoll_wait, kWaitsDescriptor, events.data(), events.size(), 0), 0);
    for (const epoll_event& event : std::span(events.data(), count)) {
      const int changed = event.data.fd;
      for (Thread& thread : Threads()) {
        if (thread.wait.what == Waiting::kDescriptors &&
            std::ranges::count(thread.wait.descriptors, changed, &pollfd::fd) != 0) {
          Wake(thread);
        }
      }
    }
  }
  return total != 0;
}

void AddToEventDescriptor(int number, uint64_t count) {
  Raw(SYS_write, number, &count, sizeof(count));
  NoteEffect();
}

void DrainEventDescriptor(int number) {
  pollfd readable{number, POLLIN};
  uint64_t count = 0;
  if (Raw(SYS_poll, &readable, 1, 0) == 1) Raw(SYS_read, number, &count, sizeof(count));
}

void AnnounceSignalToDescriptors(int signal) {
  for (int number = 0; number < numbers_used; ++number) {
    if ((table[number].signals & BitOf(signal)) != 0) AddToEventDescriptor(number, 1);
  }
}

DescriptorInUse::DescriptorInUse(int number, int16_t events)
    : given_(number), wanted_{number, events} {
  current->descriptor_in_use = &wanted_;
}

DescriptorInUse::~DescriptorInUse() {
  current->descriptor_in_use = nullptr;
  if (wanted_.fd != given_) Close(wanted_.fd);
}

int64_t DescriptorInUse::Await(bool may_wait) {
  WatchDescriptors({&wanted_, 1});
  if (!may_wait || IsNonblocking(number())) {
    NoteFruitlessCall();
    return -EAGAIN;
  }
  if (deadline_ < 0) {
    timeval timeout{};
    socklen_t size = sizeof(timeout);
    Raw(SYS_getsockopt, number(), SOL_SOCKET, wanted_.events == POLLIN ? SO_RCVTIMEO : SO_SNDTIMEO,
        &timeout, &size);
    deadline_ = Nanoseconds(timeout) == 0 ? kNever : baton->now + Nanoseconds(timeout);
  }
  if (HasSignalToTake()) return deadline_ == kNever ? kRestart : -EINTR;
  const Wait wait{
      .what = Waiting::kDescriptors, .deadline = deadline_, .descriptors = {&wanted_, 1}};
  return Block(wait) ? 0 : -EAGAIN;
}

Result DescriptorCall(const Call& call) {
  switch (call.number) {
    case SYS_close:
      return Close(call.Int(0));
    case SYS_close_range:
      return CloseRange(call);
    case SYS_dup:
    case SYS_dup2:
    case SYS_dup3:
      return Duplicate(call);
    case SYS_fcntl:
      return Control(call);
    case SYS_flock:
      if ((call.Int(1) & LOCK_NB) != 0) return call.Pass();
      return Lock({SYS_flock, {call.arguments[0], call.arguments[1] | LOCK_NB}});
    case SYS_signalfd4:
      return MakeSignalDescriptor(call.Int(0), *call.Pointer<uint64_t>(1), call.Int(3));
    case SYS_epoll_ctl:
      NoteEffect();
      return call.Pass();
    default:
      return std::nullopt;
  }
}

}  // namespace weft::lockstep
