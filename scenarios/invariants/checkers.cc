#include "scenarios/invariants/checkers.h"

#include <algorithm>

#include "scenarios/world.h"

namespace weft::scenarios {
namespace {

bool IsPlainRead(const mad::Event& event) {
  const auto* sent = std::get_if<mad::MadSent>(&event.body);
  const auto* received = std::get_if<mad::MadReceived>(&event.body);
  const mad::Mad* mad = sent != nullptr       ? &sent->mad
                        : received != nullptr ? &received->mad
                                              : nullptr;
  return mad != nullptr && mad->is_smp() && mad->attribute_id() != mad::SmInfo::kId &&
         (mad->method() == mad::Method::kGet || mad->method() == mad::Method::kGetResp);
}

}  // namespace

Checkers::Checkers(const World& world, const traces::EventFormatter& formatter)
    : world_(world), violation_(formatter), cm_transitions_(formatter, violation_) {}

void Checkers::OnEvent(const mad::Event& event) {
  // Most events are of the SMPs that read a fabric, which no rule is about.
  if (IsPlainRead(event)) return;
  saw_event_ = true;
  cm_transitions_.OnEvent(event);
  // On hardware a message is recorded and handled in different steps.
  if (world_.outside() != nullptr) return;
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
