// The callbacks that wait for a node's software while it is paused.
#pragma once

#include <cstdint>
#include <list>

#include "sim/event_queue.h"

namespace weft::hca_model {

// Only MADs need a limit: every other callback stands for a timer, a send or a kind of port change.
class Backlog {
 public:
  Backlog(sim::EventQueue& queue, uint32_t mad_limit) : queue_(queue), mad_limit_(mad_limit) {}

  bool paused() const { return paused_; }
  void Pause() { paused_ = true; }
  // Runs what waits, each under the cause that it came with, until none does or one pauses again.
  void Resume();

  // Runs `callback` now, or on Resume. It must look up what it acts on, which may be gone by then.
  void RunOrHold(sim::EventQueue::Step callback);

  bool has_room_for_mad() const { return !paused_ || mads_ < mad_limit_; }
  // Only while paused and there is room.
  void HoldMad(sim::EventQueue::Step callback);

 private:
  struct Held {
    sim::EventQueue::Step callback;
    uint64_t cause = 0;
    bool is_mad = false;
  };

  sim::EventQueue& queue_;
  const uint32_t mad_limit_;
  bool paused_ = false;
  uint32_t mads_ = 0;
  std::list<Held>
      held_;  // Unlike a deque, it allocates nothing on the many hosts that never pause.
};

}  // namespace weft::hca_model
