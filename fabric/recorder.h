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

  void AddSink(mad::EventSink& sink) {
    sinks_.push_back(&sink);
    wants_mads_ |= sink.wants_mads();
  }
  // Lets a caller skip building an event that is costly.
  bool wants_mads() const { return wants_mads_; }

  mad::EventId cause() const { return mad::EventId(queue_.cause()); }

  // The event follows from the queue's current cause, and becomes the cause of what comes next.
  // With no sink there is no event, and the result is 0.
  template <typename Body>
  mad::EventId Emit(NodeId node, Body&& body, mad::EventId condition = {}) {
    if (sinks_.empty()) return {};
    const mad::Event event{mad::EventId(++last_id_), cause(),  queue_.now(), node,
                           std::forward<Body>(body), condition};
    queue_.set_cause(event.id.value());
    for (mad::EventSink* sink : sinks_) sink->OnEvent(event);
    return event.id;
  }

 private:
  sim::EventQueue& queue_;
  std::vector<mad::EventSink*> sinks_;
  bool wants_mads_ = false;
  uint64_t last_id_ = 0;
};

}  // namespace weft::fabric
