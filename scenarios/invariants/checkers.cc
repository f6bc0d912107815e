#include "scenarios/invariants/checkers.h"

#include <algorithm>

#include "scenarios/world/world.h"

namespace weft::scenarios {

Checkers::Checkers(const World& world, const traces::EventFormatter& formatter)
    : world_(world), violation_(formatter), cm_transitions_(formatter, violation_) {}

void Checkers::OnEvent(const mad::Event& event) {
  if (const mad::Mad* mad = mad::MadOf(event); mad != nullptr && !MayJudge(*mad)) return;
  saw_event_ = true;
  cm_transitions_.OnEvent(event);
  // On hardware a message is recorded and handled in different steps.
  if (world_.outside() != nullptr) return;
  if (const auto* change = std::get_if<mad::StateChanged>(&event.body)) {
    if (change->subject == mad::Subject::kSm && change->from.empty()) ++excuses_.sms_started;
  }
  cm_duties_.OnEvent(event);
  sm_conduct_.OnEvent(event);
  groups_.OnEvent(event);
  rmpp_.OnEvent(event);
  if (const auto* fault = std::get_if<mad::MadFaulted>(&event.body)) {
    last_release_ = std::max(last_release_, event.time + fault->delay);
  }
}

std::string Checkers::WhatIsLeftUndone() const {
  std::string problem = sm_conduct_.WhoWasNotAskedToRegister();
  return problem.empty() ? groups_.WhoIsNotReached() : problem;
}

}  // namespace weft::scenarios
