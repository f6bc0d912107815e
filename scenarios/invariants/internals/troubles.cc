#include "scenarios/invariants/internals/troubles.h"

namespace weft::scenarios {

void Troubles::OnEvent(const mad::Event& event) {
  if (const auto* sent = std::get_if<mad::MadSent>(&event.body)) {
    if (!sent->mad.is_smp() || !evidence_.excuses.is_forging()) return;
    NoteFault(event.time);
    has_damage_ |= sent->mad.method() != mad::Method::kGet;
  } else if (const auto* fault = std::get_if<mad::MadFaulted>(&event.body)) {
    NoteFault(event.time + fault->delay);
    has_damage_ |= fault->kind != mad::MadFaulted::Kind::kDropped;
  } else if (const auto* line = std::get_if<mad::StatementRun>(&event.body)) {
    if (!IsDeviceLine(*line) || evidence_.sms.revision() == 0) return;
    NoteFault(event.time);
    has_damage_ = true;
  } else if (const auto* change = std::get_if<mad::StateChanged>(&event.body)) {
    if (IsLinkChange(*change)) last_link_change_ = event.time;
    if (change->subject == mad::Subject::kNode) NoteFault(event.time);
  } else if (std::holds_alternative<mad::MadLost>(event.body)) {
    NoteFault(event.time);
  }
}

bool IsLinkChange(const mad::StateChanged& change) {
  return change.subject == mad::Subject::kPort && (change.to == "DOWN" || change.to == "INIT");
}

}  // namespace weft::scenarios
