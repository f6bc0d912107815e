// The Env of real time: timers on the monotonic clock, descriptors and signals, on one thread.
#pragma once

#include <chrono>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <set>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "mad/env.h"
#include "mad/support/handle.h"

namespace weft::umad {

// The node of every event that an EventLoop records.
inline constexpr NodeId kLocalNode{0};

// Must outlive its Timers and Handles. A callback may start and release any of them, its own too,
// but may not run the loop.
class EventLoop final : public mad::Env {
 public:
  // Seeds itself from the system, so that a restarted process does not reuse its identifiers.
  EventLoop();
  EventLoop(const EventLoop&) = delete;
  EventLoop& operator=(const EventLoop&) = delete;
  ~EventLoop() override;

  // Since the loop was made.
  Time Now() const override;
  uint64_t Seed(absl::string_view purpose) const override;
  void Emit(mad::EventBody body) override;

  // `sink` must outlive all that emits.
  void AddSink(mad::EventSink& sink) { sinks_.push_back(&sink); }

  // What is emitted next follows from nothing that was recorded, as a MAD from the wire does.
  void ForgetCause() { cause_ = {}; }

  // `on_ready` runs in each turn in which `fd` is ready, has failed or has been hung up on. Release
  // the Handle before closing `fd`.
  Handle WatchReadable(int fd, Callback on_ready);

  // Blocks `signals` and hands them to `on_signal` for as long as the Handle lives. A child process
  // inherits the mask, so whoever starts one must clear it there. Call this before opening a Port:
  // a thread that its library starts would otherwise take the signals.
  absl::StatusOr<Handle> WatchSignals(std::initializer_list<int> signals,
                                      absl::AnyInvocable<void(int signal)> on_signal);

  // Runs callbacks until `done`, which is asked before each turn, or until `limit` has passed.
  // Returns what `done` last said. Timers fire up to a millisecond late, and never early.
  bool RunUntil(absl::FunctionRef<bool()> done, Duration limit = Duration::max());
  void RunFor(Duration time);

 private:
  struct LiveTimer {
    absl::string_view name;
    Time due;
    mad::EventId cause;
    Callback callback;
  };
  struct Watch {
    int fd;
    std::shared_ptr<Callback> on_ready;  // Shared, so that it can release its own Handle.
  };

  uint64_t StartTimer(absl::string_view name, Time due, Callback callback) override;
  bool IsTimerPending(uint64_t id) const override { return timers_.contains(id); }
  void CancelTimer(uint64_t id) override;

  void ServeDescriptors(Time wait_until);
  void FireTimersDueBy(Time time);

  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  const uint64_t seed_;
  std::vector<mad::EventSink*> sinks_;
  uint64_t last_event_id_ = 0;
  mad::EventId cause_;
  uint64_t last_id_ = 0;  // Of timers and watches.
  std::map<uint64_t, Watch> watches_;
  std::set<std::pair<Time, uint64_t>> schedule_;
  std::map<uint64_t, LiveTimer> timers_;
};

}  // namespace weft::umad
