#include "scenarios/invariants/judge.h"

#include "scenarios/invariants/outside/sm/settled_subnet.h"
#include "scenarios/runner/run.h"
#include "scenarios/world/subnet_managers.h"

namespace weft::scenarios {

Judge::Judge(Run& run)
    : cms_(run.cms()),
      sm_directory_(run.sm_directory()),
      evidence_{run.world(), sm_directory_, excuses_},
      verdicts_(run.formatter()),
      cm_rules_(run.world(), run.cms(), verdicts_),
      qp_rules_(run.world(), run.applications(), run.traffic(), verdicts_),
      groups_(evidence_, verdicts_),
      management_(evidence_, verdicts_,
                  [&sms = run.sms()](fabric::PortRef port) {
                    const sm::Summary summary = sms.all().at(port)->summary();
                    return reference::SmReport{summary.lanes, summary.holds_back,
                                               !summary.subnet_up, summary.routing};
                  }),
      late_data_(run.world(), run.applications(), run.traffic(), verdicts_),
      cm_transitions_(run.formatter(), verdicts_),
      sm_claims_(evidence_, run.sms(), verdicts_),
      sweep_retries_(evidence_, troubles_, run.sms(), verdicts_),
      sweep_results_(evidence_, troubles_, run.sms(), verdicts_) {}

void Judge::OnEvent(const mad::Event& event) {
  excuses_.OnEvent(event);
  const mad::Mad* mad = mad::MadOf(event);
  if (mad != nullptr && mad->is_smp()) return OnSmp(event, *mad);
  saw_event_ = true;
  cm_transitions_.OnEvent(event);
  cm_rules_.OnEvent(event);
  qp_rules_.OnEvent(event);
  // On hardware a message is recorded and handled in different steps.
  if (cms_.real_peer() != nullptr) return;
  if (!excuses_.is_forging()) sm_directory_.OnEvent(event);
  cm_duties_.OnEvent(event);
  sm_conduct_.OnEvent(event);
  groups_.OnEvent(event);
  rmpp_.OnEvent(event);
  management_.OnEvent(event);
  sm_claims_.OnEvent(event);
  troubles_.OnEvent(event);
  sweep_retries_.OnEvent(event);
  sweep_results_.OnEvent(event);
  discoveries_.OnEvent(event);
  elections_.OnEvent(event);
}

// Most events of a run are these, so they go only to the rules that are about them.
void Judge::OnSmp(const mad::Event& event, const mad::Mad& smp) {
  const auto* received = std::get_if<mad::MadReceived>(&event.body);
  if (!MayJudge(smp)) {
    if (received == nullptr || !smp.is_response()) return;
    management_.OnSmpAnswer(event, *received);
    sweep_results_.OnSmpAnswer(event, *received);
    discoveries_.OnSmpAnswer(event, *received);
    return;
  }
  const bool is_for_an_sm =
      smp.attribute_id() == mad::SmInfo::kId ||
      (smp.method() != mad::Method::kSet && smp.method() != mad::Method::kGet);
  if ((received != nullptr && !is_for_an_sm) || cms_.real_peer() != nullptr) return;
  saw_event_ = true;
  if (!excuses_.is_forging()) sm_directory_.OnEvent(event);
  sm_conduct_.OnEvent(event);
  groups_.OnEvent(event);
  management_.OnEvent(event);
  troubles_.OnEvent(event);
  sweep_results_.OnEvent(event);
  discoveries_.OnEvent(event);
  elections_.OnEvent(event);
}

void Judge::OnRefusal(NodeId sender, const mad::MadSent& refused) {
  excuses_.OnRefusal(sender, refused, evidence_.fabric().queue().now());
  cm_duties_.OnRefusal(sender, refused.mad);
  sm_conduct_.OnRefusal(sender, refused);
  groups_.OnRefusal(sender, refused);
  management_.OnRefusal(sender, refused);
  troubles_.OnRefusal();
}

void Judge::JudgeConvergence(const Convergence::Result& result) {
  for (const Convergence::Finding& finding : result.findings) {
    if (finding.problem.empty()) {
      finding.rule->Pass();
    } else if (finding.is_excused) {
      finding.rule->Excuse();
    } else {
      finding.rule->Break(finding.problem);
    }
  }
  for (const Convergence::Result::Converged& subnet : result.converged) {
    sm_claims_.JudgeConverged(subnet);
    sm_conduct_.JudgeConverged(subnet.part, subnet.master);
    groups_.JudgeConverged(subnet.master);
  }
  management_.JudgeSettled();
}

}  // namespace weft::scenarios
