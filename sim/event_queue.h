// Simulated time. Steps run in the order of their time, then of their scheduling.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "sim/agenda.h"

namespace weft::sim {

using Duration = std::chrono::nanoseconds;
using Time = std::chrono::time_point<std::chrono::steady_clock, Duration>;

class EventQueue {
 public:
  using Step = absl::AnyInvocable<void()>;
  // Never 0, and never used twice.
  using Ticket = uint64_t;

  EventQueue() = default;
  EventQueue(const EventQueue&) = delete;
  EventQueue& operator=(const EventQueue&) = delete;

  Time now() const { return now_; }

  // A time in the past means now.
  Ticket At(Time time, Step&& step);
  Ticket After(Duration delay, Step&& step) { return At(now_ + delay, std::move(step)); }

  bool IsPending(Ticket ticket) const {
    return SlotOf(ticket) < slots_.size() && slots_[SlotOf(ticket)].generation == ticket >> 32;
  }
  // Does nothing if the step has begun or was cancelled.
  void Cancel(Ticket ticket);

  size_t pending() const { return slots_.size() - free_slots_.size(); }
  std::optional<Time> NextTime();

  // Runs the next step if it is due by `limit`. The clock stays where it is otherwise.
  bool RunNext(Time limit = Time::max());
  // Runs all that is due up to and including `limit`, and leaves the clock there.
  void RunUntil(Time limit);

  // Whether the next two steps are due at the same time; and, if so, exchanges their order.
  bool NextIsTied();
  void SwapTie();

  // A step starts with the cause that held when it was scheduled. The queue gives it no meaning.
  uint64_t cause() const { return cause_; }
  void set_cause(uint64_t cause) { cause_ = cause; }

 private:
  struct Slot {
    Step step;
    uint64_t cause = 0;
    uint32_t generation = 1;  // Changes when the slot is freed, which outdates its tickets.
  };

  static uint32_t SlotOf(Ticket ticket) { return static_cast<uint32_t>(ticket); }
  Step Take(Ticket ticket);

  Time now_;
  uint64_t cause_ = 0;
  Agenda agenda_;  // Of tickets. Cancelled ones stay until they surface or outnumber the rest.
  std::vector<Slot> slots_;
  std::vector<uint32_t> free_slots_;
};

}  // namespace weft::sim
