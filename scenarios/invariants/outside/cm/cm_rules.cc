#include "scenarios/invariants/outside/cm/cm_rules.h"

#include <memory>

#include "scenarios/invariants/outside/cm/model.h"

namespace weft::scenarios {

CmRules::CmRules(World& world, ConnectionManagers& cms, Verdicts& verdicts)
    : world_(world),
      breach_(world.queue()),
      calls_(verdicts, "cm_refuses_only_with_cause"),
      arrivals_(verdicts, "cm_gets_what_arrived"),
      sends_(verdicts, "cm_sends_what_is_due"),
      fields_(verdicts, "cm_sends_what_it_was_given"),
      states_(verdicts, "cm_takes_each_step"),
      events_(verdicts, "cm_tells_what_came"),
      timers_(verdicts, "cm_waits_as_agreed"),
      queries_(verdicts, "cm_asks_for_its_path"),
      qps_(verdicts, "cm_sets_up_qps_as_agreed"),
      diagnoses_(verdicts, "cm_diagnoses_truly"),
      counters_(verdicts, "cm_counts_truly"),
      models_(world.fabric().topology().nodes().size()) {
  cms.Watch([this](NodeId node, const cm::ConnectionManager& manager) {
    return std::make_unique<CmModel>(*this, node, manager);
  });
}

void CmRules::OnEvent(const mad::Event& event) {
  if (event.node == mad::kNoNode) return;
  if (CmModel* model = models_[event.node.value()]) model->OnEvent(event);
}

void CmRules::EndStep() {
  for (const NodeId node : touched_) {
    if (CmModel* model = models_[node.value()]) model->EndStep();
  }
  touched_.clear();
  breach_.EndStep();
}

}  // namespace weft::scenarios
