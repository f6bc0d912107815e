// Holds the first broken rule of a model back until its step ends. A model that has lost track of
// what it follows would only report nonsense, and a plainer rule may name the same fault better.
#pragma once

#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "scenarios/invariants/verdicts.h"
#include "sim/event_queue.h"

namespace weft::scenarios {

class FirstBreach {
 public:
  // `queue` must outlive it.
  explicit FirstBreach(const sim::EventQueue& queue) : queue_(queue) {}

  bool found() const { return found_; }

  void Note(Rule& rule, std::string problem) {
    if (std::exchange(found_, true)) return;
    rule_ = &rule;
    problem_ = std::move(problem);
    blamed_ = mad::EventId(queue_.cause());
  }
  void EndStep() {
    if (Rule* rule = std::exchange(rule_, nullptr)) rule->Break(problem_, blamed_);
  }

 private:
  const sim::EventQueue& queue_;
  bool found_ = false;
  Rule* rule_ = nullptr;
  std::string problem_;
  mad::EventId blamed_;
};

}  // namespace weft::scenarios
