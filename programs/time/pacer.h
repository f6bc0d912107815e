// Decides when a simulation with other people's programs on it may take its next step. Everything
// that the server waits for goes through here.
#pragma once

#include <poll.h>

#include <cstdint>
#include <functional>

#include "mad/support/handle.h"
#include "mad/support/time.h"

namespace weft::programs {

class Pacer {
 public:
  virtual ~Pacer() = default;

  // `on_ready` runs in a step whenever `fd` has one of poll's `events`, or has been hung up on. It
  // may release any Handle. Those that are ready together run in the order of their watching.
  virtual Handle Watch(int fd, int16_t events, std::function<void()> on_ready) = 0;

  // Returns when the queue's next step may run, or when `deadline` has come.
  virtual void AwaitStep(Time deadline) = 0;

  // Whether programs run only inside steps. Nothing of the machine may then reach them, and nothing
  // needs to be looked at on a timer.
  virtual bool is_lock_step() const { return false; }
  // The adapter has written to a program's memory or completion queue, which it may be polling.
  virtual void OnMemoryWritten() {}
};

}  // namespace weft::programs
