#include "mad/umad/event_loop.h"

#include <poll.h>
#include <sys/signalfd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <random>

#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "mad/support/check.h"
#include "mad/umad/descriptor.h"

namespace weft::umad {
namespace {

uint64_t SystemSeed() {
  std::random_device device;
  return std::uniform_int_distribution<uint64_t>()(device);
}

// Neither ppoll nor epoll: ibsim's preload knows only poll.
void PollFor(absl::Span<pollfd> descriptors, Duration wait) {
  const auto milliseconds = std::chrono::ceil<std::chrono::milliseconds>(
      std::clamp<Duration>(wait, Duration(), std::chrono::minutes(1)));
  const int ready =
      poll(descriptors.data(), descriptors.size(), static_cast<int>(milliseconds.count()));
  WEFT_CHECK(ready >= 0 || errno != EINVAL, "no more descriptors are watched than can be open");
}

// That preload takes descriptors from 1024 up for its own, and a poll that has one of them watches
// nothing else. So such a wait is kept short, and the others are then asked by themselves.
void AwaitReadiness(std::vector<pollfd>& descriptors, Duration wait) {
  const auto is_high = [](const pollfd& descriptor) { return descriptor.fd >= 1024; };
  if (std::ranges::none_of(descriptors, is_high)) return PollFor(absl::MakeSpan(descriptors), wait);
  PollFor(absl::MakeSpan(descriptors), std::min<Duration>(wait, std::chrono::milliseconds(50)));
  std::vector<pollfd> low = descriptors;
  for (pollfd& descriptor : low) {
    if (is_high(descriptor)) descriptor.fd = -1;
  }
  PollFor(absl::MakeSpan(low), Duration());
  for (size_t i = 0; i < low.size(); ++i) {
    if (low[i].revents != 0) descriptors[i] = low[i];
  }
}

}  // namespace

EventLoop::EventLoop() : seed_(SystemSeed()) {}

EventLoop::~EventLoop() {
  // A callback that owns a Timer cancels it as it dies, and must find a whole table then.
  const auto left = std::exchange(timers_, {});
}

Time EventLoop::Now() const { return Time(std::chrono::steady_clock::now() - start_); }

uint64_t EventLoop::Seed(absl::string_view purpose) const { return absl::HashOf(seed_, purpose); }

void EventLoop::Emit(mad::EventBody body) {
  if (sinks_.empty()) return;
  const mad::Event event{mad::EventId(++last_event_id_), cause_, Now(), kLocalNode,
                         std::move(body)};
  cause_ = event.id;
  for (mad::EventSink* sink : sinks_) sink->OnEvent(event);
}

Handle EventLoop::WatchReadable(int fd, Callback on_ready) {
  const uint64_t id = ++last_id_;
  watches_.emplace(id, Watch{fd, std::make_shared<Callback>(std::move(on_ready))});
  return Handle([this, id] { const auto released = watches_.extract(id); });
}

absl::StatusOr<Handle> EventLoop::WatchSignals(std::initializer_list<int> signals,
                                               absl::AnyInvocable<void(int)> on_signal) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  Descriptor source(signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC));
  if (!source.is_open()) {
    return absl::UnavailableError(absl::StrCat("cannot watch signals: ", std::strerror(errno)));
  }
  sigprocmask(SIG_BLOCK, &set, nullptr);
  const int fd = source.get();
  Handle watch = WatchReadable(fd, [fd, on_signal = std::move(on_signal)]() mutable {
    signalfd_siginfo info{};
    if (read(fd, &info, sizeof info) == sizeof info) on_signal(static_cast<int>(info.ssi_signo));
  });
  return Handle([set, source = std::move(source), watch = std::move(watch)]() mutable {
    watch.Release();
    // One that came too late for its callback must not kill a process that is already stopping.
    signalfd_siginfo info{};
    while (read(source.get(), &info, sizeof info) == sizeof info) {
    }
    sigprocmask(SIG_UNBLOCK, &set, nullptr);
  });
}

bool EventLoop::RunUntil(absl::FunctionRef<bool()> done, Duration limit) {
  const Time begin = Now();
  const Time end = begin + std::min(limit, Time::max() - begin);
  while (!done()) {
    // Descriptors come first: after a stall, an answer that is waiting beats its timeout.
    ServeDescriptors(schedule_.empty() ? end : std::min(end, schedule_.begin()->first));
    const Time now = Now();
    FireTimersDueBy(now);
    if (now >= end) return done();
  }
  return true;
}

void EventLoop::RunFor(Duration time) {
  RunUntil([] { return false; }, time);
}

void EventLoop::ServeDescriptors(Time wait_until) {
  std::vector<uint64_t> ids;
  std::vector<pollfd> descriptors;
  for (const auto& [id, watch] : watches_) {
    ids.push_back(id);
    descriptors.push_back({.fd = watch.fd, .events = POLLIN});
  }
  AwaitReadiness(descriptors, wait_until - Now());
  for (size_t i = 0; i < ids.size(); ++i) {
    const auto watch = watches_.find(ids[i]);
    if (descriptors[i].revents == 0 || watch == watches_.end()) continue;
    const std::shared_ptr<Callback> on_ready = watch->second.on_ready;
    ForgetCause();
    (*on_ready)();
  }
}

void EventLoop::FireTimersDueBy(Time time) {
  while (!schedule_.empty() && schedule_.begin()->first <= time) {
    const auto timer = timers_.extract(schedule_.begin()->second);
    schedule_.erase(schedule_.begin());
    cause_ = timer.mapped().cause;
    if (!timer.mapped().name.empty()) Emit(mad::TimerFired{timer.mapped().name});
    timer.mapped().callback();
  }
}

uint64_t EventLoop::StartTimer(absl::string_view name, Time due, Callback callback) {
  const uint64_t id = ++last_id_;
  timers_.emplace(id, LiveTimer{name, due, cause_, std::move(callback)});
  schedule_.emplace(due, id);
  return id;
}

void EventLoop::CancelTimer(uint64_t id) {
  if (const auto timer = timers_.extract(id)) schedule_.erase({timer.mapped().due, id});
}

}  // namespace weft::umad
