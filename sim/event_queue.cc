#include "sim/event_queue.h"

#include <algorithm>
#include <utility>

namespace weft::sim {
namespace {

uint32_t SlotOf(EventQueue::Ticket ticket) { return static_cast<uint32_t>(ticket); }

}  // namespace

EventQueue::Ticket EventQueue::At(Time time, Step step) {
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
  heap_.push_back({std::max(time, now_), next_sequence_++, ticket});
  std::push_heap(heap_.begin(), heap_.end(), Later());
  return ticket;
}

bool EventQueue::IsPending(Ticket ticket) const {
  return SlotOf(ticket) < slots_.size() && slots_[SlotOf(ticket)].generation == ticket >> 32;
}

void EventQueue::Cancel(Ticket ticket) {
  if (!IsPending(ticket)) return;
  // Destroyed last, since what it captured may cancel other steps.
  const Step cancelled = Take(ticket);
  // Nearly every timeout is cancelled long before it is due; without this they would pile up.
  if (heap_.size() > 2 * pending() + 32) {
    std::erase_if(heap_, [this](const Entry& entry) { return !IsPending(entry.ticket); });
    std::make_heap(heap_.begin(), heap_.end(), Later());
  }
}

std::optional<Time> EventQueue::NextTime() {
  while (!heap_.empty() && !IsPending(heap_.front().ticket)) PopFront();
  if (heap_.empty()) return std::nullopt;
  return heap_.front().time;
}

bool EventQueue::RunNext(Time limit) {
  const std::optional<Time> next = NextTime();
  if (!next || *next > limit) return false;
  const Ticket ticket = heap_.front().ticket;
  PopFront();
  now_ = *next;
  cause_ = slots_[SlotOf(ticket)].cause;
  Take(ticket)();
  return true;
}

void EventQueue::RunUntil(Time limit) {
  while (RunNext(limit)) {
  }
  now_ = std::max(now_, limit);
}

EventQueue::Step EventQueue::Take(Ticket ticket) {
  Slot& slot = slots_[SlotOf(ticket)];
  if (++slot.generation == 0) slot.generation = 1;
  free_slots_.push_back(SlotOf(ticket));
  return std::exchange(slot.step, nullptr);
}

void EventQueue::PopFront() {
  std::pop_heap(heap_.begin(), heap_.end(), Later());
  heap_.pop_back();
}

}  // namespace weft::sim
