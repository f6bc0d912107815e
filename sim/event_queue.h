// Simulated time. Steps run in the order of their time, then of their scheduling.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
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
  template <typename Callable>
  Ticket At(Time time, Callable&& step) {
    const Ticket ticket = Book(time);
    // A free slot holds nothing to destroy, and an assignment would cost four indirect calls.
    std::construct_at(&slots_[SlotOf(ticket)].step, std::forward<Callable>(step));
    return ticket;
  }
  template <typename Callable>
  Ticket After(Duration delay, Callable&& step) {
    return At(now_ + delay, std::forward<Callable>(step));
  }

  // The step `(owner.*Method)(subject)`, which costs less, as nothing is moved or destroyed.
  template <auto Method, typename Owner, typename Subject>
  Ticket CallAt(Time time, Owner& owner, Subject& subject) {
    const Ticket ticket = Book(time);
    slots_[SlotOf(ticket)].call = {
        [](void* on, void* with) {
          (static_cast<Owner*>(on)->*Method)(*static_cast<Subject*>(with));
        },
        &owner, &subject};
    return ticket;
  }

  bool IsPending(Ticket ticket) const {
    return SlotOf(ticket) < slots_.size() && IsCurrent(ticket);
  }
  // Does nothing if the step has begun or was cancelled.
  void Cancel(Ticket ticket);

  size_t pending() const { return pending_; }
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
  static constexpr uint32_t kNoSlot = UINT32_MAX;

  struct Call {
    void (*function)(void* owner, void* subject) = nullptr;
    void* owner = nullptr;
    void* subject = nullptr;
  };
  struct Slot {
    Step step;  // Unless there is a call.
    Call call;
    uint64_t cause = 0;
    uint32_t generation = 1;  // Changes when the slot is freed, which outdates its tickets.
    uint32_t next_free = kNoSlot;
  };

  static uint32_t SlotOf(Ticket ticket) { return static_cast<uint32_t>(ticket); }
  bool IsCurrent(Ticket ticket) const { return slots_[SlotOf(ticket)].generation == ticket >> 32; }
  // Takes a slot, and puts it on the agenda.
  Ticket Book(Time time);
  // What the slot holds is the caller's to take.
  Slot& Free(Ticket ticket);
  // Needs a pending step. Drops the cancelled ones before it.
  const Agenda::Entry& Next();

  Time now_;
  uint64_t cause_ = 0;
  Agenda agenda_;  // Of tickets. Cancelled ones stay until they surface or outnumber the rest.
  std::vector<Slot> slots_;
  uint32_t first_free_ = kNoSlot;
  size_t pending_ = 0;
};

}  // namespace weft::sim
