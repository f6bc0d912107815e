// Paces a simulation whose programs run only when a step hands them the baton. It never waits: a
// descriptor can become ready only through something that one of its own steps has done.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <vector>

#include "mad/umad/descriptor.h"
#include "programs/time/pacer.h"
#include "sim/event_queue.h"

namespace weft::programs {

class LockStepPacer final : public Pacer {
 public:
  enum class Change : uint8_t { kDescriptors, kMemory };

  // `queue` must outlive it.
  explicit LockStepPacer(sim::EventQueue& queue);
  LockStepPacer(const LockStepPacer&) = delete;
  LockStepPacer& operator=(const LockStepPacer&) = delete;
  ~LockStepPacer() override { queue_.Cancel(dispatch_); }

  Handle Watch(int fd, int16_t events, std::function<void()> on_ready) override;
  void AwaitStep(Time deadline) override;
  bool is_lock_step() const override { return true; }
  void OnMemoryWritten() override;

  // Tells a program of what may give its threads work. `waits` is the Process's descriptor, and
  // `on_change` may only schedule steps.
  Handle AddProgram(int waits, std::function<void(Change)> on_change);

  // Runs the watchers until none is ready. It must follow whatever a program has done.
  void Dispatch();
  void DispatchInNextStep();

  // Until when a program may run on by itself, since nothing else is due.
  Time QuietUntil();

 private:
  struct Watcher {
    pollfd wanted;
    std::function<void()> on_ready;
  };

  void TellProgramsOfDescriptors();

  sim::EventQueue& queue_;
  const umad::Descriptor all_waits_;
  std::map<uint64_t, Watcher> watchers_;
  std::map<uint64_t, std::function<void(Change)>> programs_;
  uint64_t last_id_ = 0;
  Time deadline_;
  Time last_look_;
  sim::EventQueue::Ticket dispatch_ = 0;
  // These two are members only so that each Dispatch need not allocate.
  std::vector<pollfd> polled_;
  std::vector<uint64_t> polled_ids_;
};

}  // namespace weft::programs
