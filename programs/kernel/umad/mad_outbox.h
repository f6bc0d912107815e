// The MADs that are on their way from an open port to its reader.
#pragma once

#include <chrono>
#include <cstddef>

#include "absl/strings/string_view.h"
#include "programs/kernel/outbox.h"
#include "sim/event_queue.h"

namespace weft::programs {

class MadOutbox {
 public:
  // All must outlive it.
  MadOutbox(sim::EventQueue& queue, Pacer& pacer, int socket)
      : queue_(queue), is_in_virtual_time_(pacer.is_lock_step()), outbox_(pacer, socket) {}
  MadOutbox(const MadOutbox&) = delete;
  MadOutbox& operator=(const MadOutbox&) = delete;
  ~MadOutbox() { queue_.Cancel(wakeup_); }

  void Write(absl::string_view bytes) {
    if (!is_in_virtual_time_) return outbox_.Write(bytes);
    outbox_.Add(bytes);
    if (!queue_.IsPending(wakeup_)) wakeup_ = queue_.After(kWakeupTime, [this] { outbox_.Send(); });
  }
  size_t backlog() const { return outbox_.backlog(); }

 private:
  // A real reader is woken through an interrupt and a work queue, and then finds all that has come
  // meanwhile. One that woke at once would switch threads for each MAD, at several times the cost.
  static constexpr Duration kWakeupTime = std::chrono::microseconds(50);

  sim::EventQueue& queue_;
  const bool is_in_virtual_time_;
  Outbox outbox_;
  sim::EventQueue::Ticket wakeup_ = 0;
};

}  // namespace weft::programs
