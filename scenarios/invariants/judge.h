// All the rules of a run, as one sink. Those in outside/ judge any software, from the model's true
// state, the wire and applications' calls. Those in internals/ check our own CM and SM.
#pragma once

#include <utility>

#include "mad/wire/smp_attributes.h"
#include "scenarios/invariants/internals/cm_transitions.h"
#include "scenarios/invariants/internals/discoveries.h"
#include "scenarios/invariants/internals/elections.h"
#include "scenarios/invariants/internals/sm_claims.h"
#include "scenarios/invariants/internals/sweep_results.h"
#include "scenarios/invariants/internals/sweep_retries.h"
#include "scenarios/invariants/outside/cm/cm_rules.h"
#include "scenarios/invariants/outside/cm_duties.h"
#include "scenarios/invariants/outside/convergence.h"
#include "scenarios/invariants/outside/group_model.h"
#include "scenarios/invariants/outside/late_data.h"
#include "scenarios/invariants/outside/management_rules.h"
#include "scenarios/invariants/outside/qp/qp_rules.h"
#include "scenarios/invariants/outside/rmpp_checker.h"
#include "scenarios/invariants/outside/sm_conduct.h"
#include "scenarios/invariants/verdicts.h"

namespace weft::scenarios {

class Run;

class Judge final : public mad::EventSink {
 public:
  // `run` must outlive the events, and its formatter must see each one first.
  explicit Judge(Run& run);

  // Most MADs are SMPs that read a fabric, or their answers, which no rule is about. Those
  // to the sender's own port show when a sweep begins.
  static bool MayJudge(const mad::Mad& mad) {
    if (!mad.is_smp() || mad.attribute_id() == mad::SmInfo::kId) return true;
    if (mad.method() != mad::Method::kGet) return mad.method() != mad::Method::kGetResp;
    return mad.Get(mad::kSmp.hop_count) == 0 && mad.mgmt_class() == mad::MgmtClass::kSubnDirected;
  }

  void OnEvent(const mad::Event& event) override;
  void OnRefusal(NodeId sender, const mad::MadSent& refused);
  // False if the step had no event that a rule is about, and so can have broken nothing.
  bool EndStep() {
    if (!std::exchange(saw_event_, false) && !cm_rules_.has_work() && !qp_rules_.has_work()) {
      return false;
    }
    cm_duties_.EndStep();
    late_data_.EndStep();
    cm_rules_.EndStep();
    qp_rules_.EndStep();
    management_.EndStep();
    sweep_results_.EndStep();
    return true;
  }

  // Looks at what must hold once faults have stopped, with no verdict yet.
  Convergence::Result ExamineConvergence() { return convergence_.Examine(); }
  // Gives the verdicts on `result`, and on what must hold in the parts that have converged.
  void JudgeConvergence(const Convergence::Result& result);

  const Evidence& evidence() const { return evidence_; }
  const Verdicts& verdicts() const { return verdicts_; }
  Excuses& excuses() { return excuses_; }
  LateDataChecker& late_data() { return late_data_; }
  ManagementRules& management() { return management_; }
  const SmClaims& sm_claims() const { return sm_claims_; }
  // For a rule that only some runs have. `name` must be a constant.
  Rule AddRule(absl::string_view name) { return {verdicts_, name}; }
  // It is judged at the very end of a run.
  Rule& nothing_left() { return nothing_left_; }

 private:
  void OnSmp(const mad::Event& event, const mad::Mad& smp);

  const ConnectionManagers& cms_;
  SmDirectory& sm_directory_;
  Excuses excuses_;
  const Evidence evidence_;
  Verdicts verdicts_;

  CmDuties cm_duties_{evidence_, cms_, verdicts_};
  CmRules cm_rules_;
  QpRules qp_rules_;
  SmConduct sm_conduct_{evidence_, verdicts_};
  GroupModel groups_;
  RmppChecker rmpp_{excuses_, verdicts_};
  ManagementRules management_;
  LateDataChecker late_data_;
  Rule nothing_left_{verdicts_, "nothing_left"};
  CmTransitions cm_transitions_;
  SmClaims sm_claims_;
  Troubles troubles_{evidence_};
  SweepRetries sweep_retries_;
  SweepResults sweep_results_;
  Discoveries discoveries_{evidence_, troubles_, verdicts_};
  Elections elections_{evidence_, troubles_, verdicts_};
  Convergence convergence_{evidence_, sm_claims_.reports(), verdicts_};
  bool saw_event_ = false;
};

}  // namespace weft::scenarios
