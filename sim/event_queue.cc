#include "sim/event_queue.h"

#include <algorithm>
#include <utility>

namespace weft::sim {
namespace {

uint64_t Ticks(Time time) { return time.time_since_epoch().count(); }

}  // namespace

EventQueue::Ticket EventQueue::At(Time time, Step&& step) {
  if (free_slots_.empty()) {
    free_slots_.push_back(static_cast<uint32_t>(slots_.size()));
    slots_.emplace_back();
  }
  const uint32_t index = free_slots_.back();
  free_slots_.pop_back();
  Slot& slot = slots_[index];
  slot.step = std::move(step);
  slot.cause = cause_;
  const Ticket ticket = Ticket{slot.generation} << 32 | index;
  agenda_.Add(Ticks(now_), Ticks(std::max(time, now_)), ticket);
  return ticket;
}

void EventQueue::Cancel(Ticket ticket) {
  if (!IsPending(ticket)) return;
  // Destroyed last, since what it captured may cancel other steps.
  const Step cancelled = Take(ticket);
  // Nearly every timeout is cancelled long before it is due; without this they would pile up.
  if (agenda_.size() > 2 * pending() + 32) {
    agenda_.RemoveIf([this](const Agenda::Entry& entry) { return !IsPending(entry.value); });
  }
}

std::optional<Time> EventQueue::NextTime() {
  if (pending() == 0) return std::nullopt;
  while (!IsPending(agenda_.First().value)) agenda_.RemoveFirst();
  return Time(Duration(agenda_.First().time));
}

bool EventQueue::RunNext(Time limit) {
  if (pending() == 0) return false;
  const Agenda::Entry* first = &agenda_.First();
  for (; !IsPending(first->value); first = &agenda_.First()) agenda_.RemoveFirst();
  const Time due = Time(Duration(first->time));
  if (due > limit) return false;
  const Ticket ticket = first->value;
  agenda_.RemoveFirst();
  now_ = due;
  cause_ = slots_[SlotOf(ticket)].cause;
  Take(ticket)();
  return true;
}

void EventQueue::RunUntil(Time limit) {
  while (RunNext(limit)) {
  }
  now_ = std::max(now_, limit);
}

bool EventQueue::NextIsTied() {
  if (pending() < 2) return false;
  NextTime();  // Drops cancelled entries from the front.
  const Agenda::Entry first = agenda_.First();
  agenda_.RemoveFirst();
  const bool tied = NextTime() == Time(Duration(first.time));
  agenda_.Restore(first);
  return tied;
}

void EventQueue::SwapTie() {
  if (!NextIsTied()) return;
  Agenda::Entry first = agenda_.First();
  agenda_.RemoveFirst();
  Agenda::Entry second = agenda_.First();
  agenda_.RemoveFirst();
  std::swap(first.sequence, second.sequence);
  agenda_.Restore(first);
  agenda_.Restore(second);
}

EventQueue::Step EventQueue::Take(Ticket ticket) {
  Slot& slot = slots_[SlotOf(ticket)];
  if (++slot.generation == 0) slot.generation = 1;
  free_slots_.push_back(SlotOf(ticket));
  return std::move(slot.step);
}

}  // namespace weft::sim
