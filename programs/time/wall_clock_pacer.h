// Ties a simulation to the wall clock, and turns descriptors that are ready into its steps.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <vector>

#include "programs/time/pacer.h"
#include "sim/event_queue.h"

namespace weft::programs {

// Simulated time never runs ahead of the wall clock; when the machine is too slow, it lags.
class WallClockPacer final : public Pacer {
 public:
  // From now on, a second of `queue` takes a second. It must outlive the pacer.
  explicit WallClockPacer(sim::EventQueue& queue)
      : queue_(queue), origin_(std::chrono::steady_clock::now() - queue.now().time_since_epoch()) {}
  WallClockPacer(const WallClockPacer&) = delete;
  WallClockPacer& operator=(const WallClockPacer&) = delete;
  ~WallClockPacer() override { queue_.Cancel(dispatch_); }

  Handle Watch(int fd, int16_t events, std::function<void()> on_ready) override;
  void AwaitStep(Time deadline) override;

 private:
  struct Watcher {
    pollfd wanted;
    std::function<void()> on_ready;
  };

  Time WallTime() const { return Time(std::chrono::steady_clock::now() - origin_); }
  std::vector<uint64_t> Poll(Duration timeout) const;
  void Dispatch();

  sim::EventQueue& queue_;
  const std::chrono::steady_clock::time_point origin_;
  Time polled_at_;  // Steps up to here run without another look at the descriptors.
  std::map<uint64_t, Watcher> watchers_;
  uint64_t last_id_ = 0;
  sim::EventQueue::Ticket dispatch_ = 0;
};

}  // namespace weft::programs
