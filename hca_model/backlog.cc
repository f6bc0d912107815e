#include "hca_model/backlog.h"

#include <utility>

#include "mad/support/check.h"

namespace weft::hca_model {

void Backlog::Resume() {
  const uint64_t callers_cause = queue_.cause();
  paused_ = false;
  while (!paused_ && !held_.empty()) {
    Held next = std::move(held_.front());
    held_.pop_front();
    if (next.is_mad) --mads_;
    queue_.set_cause(next.cause);
    next.callback();
  }
  queue_.set_cause(callers_cause);
}

void Backlog::RunOrHold(sim::EventQueue::Step callback) {
  if (!paused_) return callback();
  held_.push_back({std::move(callback), queue_.cause()});
}

void Backlog::HoldMad(sim::EventQueue::Step callback) {
  WEFT_CHECK(paused_ && has_room_for_mad(), "a MAD waits in a paused backlog that has room");
  ++mads_;
  held_.push_back({std::move(callback), queue_.cause(), /*is_mad=*/true});
}

}  // namespace weft::hca_model
