// Ties a simulation to the wall clock, and turns descriptors that are ready into its steps.
#pragma once

#include <poll.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <vector>

#include "mad/support/handle.h"
#include "mad/support/time.h"
#include "sim/event_queue.h"

namespace weft::cli {

// Simulated time never runs ahead of the wall clock; when the machine is too slow, it lags.
class Pacer {
 public:
  // From now on, a second of `queue` takes a second. It must outlive the Pacer.
  explicit Pacer(sim::EventQueue& queue)
      : queue_(queue), origin_(std::chrono::steady_clock::now() - queue.now().time_since_epoch()) {}
  Pacer(const Pacer&) = delete;
  Pacer& operator=(const Pacer&) = delete;
  ~Pacer() { queue_.Cancel(dispatch_); }

  // `on_ready` runs in a step whenever `fd` has one of poll's `events`, or has been hung up on. It
  // may release any Handle. Those that are ready together run in the order of their watching.
  Handle Watch(int fd, int16_t events, std::function<void()> on_ready);

  // Returns when the wall clock has reached the queue's next step, or `deadline`.
  void AwaitStep(Time deadline);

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

}  // namespace weft::cli
