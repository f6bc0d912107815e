// Stamps a run's events and hands them to its sinks.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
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

  // The sinks may miss the sending of a MAD that `is_wanted` is false of, and its arrival at an
  // SMA. Each still takes an ID, so that all other events are as they would be.
  void FilterSendings(absl::AnyInvocable<bool(const mad::Mad&) const> is_wanted) {
    is_wanted_ = std::move(is_wanted);
  }
  bool Wants(const mad::Mad& mad) const {
    return wants_mads_ && (is_wanted_ == nullptr || is_wanted_(mad));
  }
  // In place of an event that is not wanted.
  mad::EventId Skip() {
    if (!wants_mads_) return {};
    queue_.set_cause(++last_id_);
    return cause();
  }

  mad::EventId cause() const { return mad::EventId(queue_.cause()); }

  // The event follows from the queue's current cause, and becomes the cause of what comes next.
  // With no sink there is no event, and the result is 0.
  template <typename Body>
  mad::EventId Emit(NodeId node, Body&& body, mad::EventId condition = {}) {
    mad::Event event{.node = node, .body = std::forward<Body>(body), .condition = condition};
    return Publish(event);
  }

  // The same for an event that its caller keeps and fills anew, which spares a MAD two copies.
  mad::EventId Publish(mad::Event& event) {
    if (sinks_.empty()) return {};
    event.id = mad::EventId(++last_id_);
    event.cause = cause();
    event.time = queue_.now();
    queue_.set_cause(last_id_);
    for (mad::EventSink* sink : sinks_) sink->OnEvent(event);
    return event.id;
  }

 private:
  sim::EventQueue& queue_;
  std::vector<mad::EventSink*> sinks_;
  bool wants_mads_ = false;
  absl::AnyInvocable<bool(const mad::Mad&) const> is_wanted_;
  uint64_t last_id_ = 0;
};

}  // namespace weft::fabric
