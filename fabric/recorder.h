// Stamps a run's events and hands them to its sinks.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "mad/events.h"
#include "sim/event_queue.h"

namespace weft::fabric {

class Recorder {
 public:
  explicit Recorder(sim::EventQueue& queue) : queue_(queue) {}

  sim::EventQueue& queue() const { return queue_; }

  void AddSink(mad::EventSink& sink) { sinks_.push_back(&sink); }
  // Lets a caller skip building an event that is costly.
  bool has_sinks() const { return !sinks_.empty(); }

  // The event follows from the queue's current cause, and becomes the cause of what comes next.
  // With no sink there is no event, and the result is 0.
  template <typename Body>
  mad::EventId Emit(NodeId node, Body&& body) {
    if (sinks_.empty()) return {};
    const mad::Event event{mad::EventId(++last_id_), mad::EventId(queue_.cause()), queue_.now(),
                           node, std::forward<Body>(body)};
    queue_.set_cause(event.id.value());
    for (mad::EventSink* sink : sinks_) sink->OnEvent(event);
    return event.id;
  }

 private:
  sim::EventQueue& queue_;
  std::vector<mad::EventSink*> sinks_;
  uint64_t last_id_ = 0;
};

}  // namespace weft::fabric
