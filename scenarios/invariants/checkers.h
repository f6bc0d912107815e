// All the invariants that are judged from a run's events, as one sink.
#pragma once

#include <string>

#include "mad/wire/smp_attributes.h"
#include "scenarios/invariants/cm_checker.h"
#include "scenarios/invariants/cm_duties.h"
#include "scenarios/invariants/group_model.h"
#include "scenarios/invariants/rmpp_checker.h"
#include "scenarios/invariants/sm_conduct.h"
#include "scenarios/invariants/violation.h"

namespace weft::scenarios {

class Checkers final : public mad::EventSink {
 public:
  // Both must outlive it, and `formatter` must see each event first.
  Checkers(const World& world, const traces::EventFormatter& formatter);

  // Most MADs are SMPs that read a fabric, or their answers, which no rule is about.
  static bool MayJudge(const mad::Mad& mad) {
    return !mad.is_smp() || mad.attribute_id() == mad::SmInfo::kId ||
           (mad.method() != mad::Method::kGet && mad.method() != mad::Method::kGetResp);
  }

  void OnEvent(const mad::Event& event) override;
  // False if the step had no event that a rule is about, and so can have broken nothing.
  bool EndStep() {
    if (!saw_event_) return false;
    saw_event_ = false;
    cm_duties_.EndStep();
    groups_.EndStep();
    return true;
  }

  Excuses& excuses() { return excuses_; }
  const Violation& violation() const { return violation_; }
  // When the last MAD that a fault has delayed goes on.
  Time last_release() const { return last_release_; }

  // What is amiss in a fabric that has converged, or empty.
  std::string WhatIsLeftUndone() const;

 private:
  const World& world_;
  Excuses excuses_;
  Violation violation_;
  CmChecker cm_transitions_;
  CmDuties cm_duties_{world_, excuses_, violation_};
  SmConduct sm_conduct_{world_, excuses_, violation_};
  GroupModel groups_{world_, excuses_, violation_};
  RmppChecker rmpp_{excuses_, violation_};
  Time last_release_;
  bool saw_event_ = false;
};

}  // namespace weft::scenarios
