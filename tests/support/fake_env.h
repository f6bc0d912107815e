// An Env whose clock moves only when the test says so, and which keeps every event.
#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include "mad/env.h"
#include "sim/event_queue.h"

namespace weft::test {

// Several parts under test may share one, and so a clock.
class FakeEnv : public mad::Env {
 public:
  explicit FakeEnv(uint64_t seed = 1) : seed_(seed) {}

  Time Now() const override { return queue_.now(); }
  uint64_t Seed(absl::string_view purpose) const override;
  void Emit(mad::EventBody body) override;

  // Runs all that is due up to and including `duration` from now.
  void Advance(Duration duration) { queue_.RunUntil(Now() + duration); }
  // Runs until no timer is left, so it never returns while a periodic one runs.
  void RunUntilIdle();

  // Includes the timeouts of FakeTransports.
  size_t pending_timers() const { return queue_.pending(); }
  sim::EventQueue& queue() { return queue_; }

  const std::vector<mad::Event>& events() const { return events_; }
  void ClearEvents() { events_.clear(); }

  template <typename Body>
  std::vector<Body> EventsOf() const {
    std::vector<Body> bodies;
    for (const mad::Event& event : events_) {
      if (const auto* body = std::get_if<Body>(&event.body)) bodies.push_back(*body);
    }
    return bodies;
  }

 private:
  uint64_t StartTimer(absl::string_view name, Time due, Callback callback) override;
  bool IsTimerPending(uint64_t id) const override { return queue_.IsPending(id); }
  void CancelTimer(uint64_t id) override { queue_.Cancel(id); }

  uint64_t seed_;
  uint64_t event_count_ = 0;
  std::vector<mad::Event> events_;
  sim::EventQueue queue_;
};

}  // namespace weft::test
