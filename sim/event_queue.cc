#include "sim/event_queue.h"

#include <algorithm>
#include <utility>

namespace weft::sim {
namespace {

uint64_t Ticks(Time time) { return time.time_since_epoch().count(); }

}  // namespace

[[gnu::always_inline]] inline EventQueue::Slot& EventQueue::Free(Ticket ticket) {
  Slot& slot = slots_[SlotOf(ticket)];
  if (++slot.generation == 0) slot.generation = 1;
  slot.next_free = std::exchange(first_free_, SlotOf(ticket));
  --pending_;
  return slot;
}

[[gnu::always_inline]] inline const Agenda::Entry& EventQueue::Next() {
  while (true) {
    const Agenda::Entry& first = agenda_.First();
    if (IsCurrent(first.value)) return first;
    agenda_.Remove(first);
  }
}

EventQueue::Ticket EventQueue::Book(Time time) {
  if (first_free_ == kNoSlot) [[unlikely]] {
    first_free_ = static_cast<uint32_t>(slots_.size());
    slots_.resize(slots_.size() + 1);
  }
  Slot& slot = slots_[first_free_];
  const Ticket ticket = Ticket{slot.generation} << 32 | std::exchange(first_free_, slot.next_free);
  slot.call.function = nullptr;
  slot.cause = cause_;
  ++pending_;
  agenda_.Add(Ticks(now_), Ticks(std::max(time, now_)), ticket);
  return ticket;
}

void EventQueue::Cancel(Ticket ticket) {
  if (!IsPending(ticket)) return;
  // Destroyed last, since what it captured may cancel other steps.
  const Step cancelled = std::move(Free(ticket).step);
  // Nearly every timeout is cancelled long before it is due; without this they would pile up.
  if (agenda_.size() > 2 * pending() + 32) {
    agenda_.RemoveIf([this](const Agenda::Entry& entry) { return !IsCurrent(entry.value); });
  }
}

std::optional<Time> EventQueue::NextTime() {
  if (pending() == 0) return std::nullopt;
  return Time(Duration(Next().time));
}

bool EventQueue::RunNext(Time limit) {
  if (pending() == 0) return false;
  const Agenda::Entry& first = Next();
  const Time due = Time(Duration(first.time));
  if (due > limit) return false;
  const Ticket ticket = first.value;
  agenda_.Remove(first);
  now_ = due;
  Slot& slot = Free(ticket);
  cause_ = slot.cause;
  if (slot.call.function != nullptr) {
    slot.call.function(slot.call.owner, slot.call.subject);
  } else {
    Step(std::move(slot.step))();
  }
  return true;
}

void EventQueue::RunUntil(Time limit) {
  while (RunNext(limit)) {
  }
  now_ = std::max(now_, limit);
}

bool EventQueue::NextIsTied() {
  if (pending() < 2) return false;
  Next();
  const Agenda::Entry first = agenda_.TakeFirst();
  const bool tied = NextTime() == Time(Duration(first.time));
  agenda_.Restore(first);
  return tied;
}

void EventQueue::SwapTie() {
  if (!NextIsTied()) return;
  Agenda::Entry first = agenda_.TakeFirst();
  Agenda::Entry second = agenda_.TakeFirst();
  std::swap(first.sequence, second.sequence);
  agenda_.Restore(first);
  agenda_.Restore(second);
}

}  // namespace weft::sim
