#include "scenarios/invariants/internals/elections.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"

namespace weft::scenarios {

using mad::kSmInfo;
using mad::SmState;

void Elections::OnEvent(const mad::Event& event) {
  if (const mad::Mad* mad = mad::MadOf(event)) {
    if (mad->is_smp() && mad->attribute_id() == mad::SmInfo::kId) OnSmInfo(event, *mad);
    return;
  }
  if (const auto* line = std::get_if<mad::Logged>(&event.body)) {
    for (auto& [port, election] : elections_) {
      election.has_blamed_key |=
          port.node == event.node && absl::StrContains(line->text, "another SM_Key");
    }
    return;
  }
  const auto* change = std::get_if<mad::StateChanged>(&event.body);
  if (change == nullptr) return;
  const fabric::PortRef port{event.node, static_cast<PortNumber>(change->number)};
  if (change->subject == mad::Subject::kSm) {
    if (change->trigger != "election" && change->trigger != "handover") elections_.erase(port);
  } else if (change->subject == mad::Subject::kSweep && change->to == "DISCOVER") {
    elections_[port] = {event.time, evidence_.sms.orders_given(), evidence_.sms.IsMaster(port)};
  } else if (change->subject == mad::Subject::kSweep && change->from == "ELECT") {
    if (const auto ended = elections_.extract(port)) JudgeOutcome(event, port, ended.mapped());
  }
}

void Elections::OnSmInfo(const mad::Event& event, const mad::Mad& smp) {
  const auto* sent = std::get_if<mad::MadSent>(&event.body);
  const fabric::PortRef port{
      event.node, sent != nullptr ? sent->port : std::get<mad::MadReceived>(event.body).port};
  const auto info = smp.payload<mad::SmInfo>();
  // An SM whose answer has not changed may be taken to have hung.
  const bool may_have_hung =
      sent == nullptr && smp.is_response() &&
      std::exchange(last_answers_[{port, info.Get(kSmInfo.guid)}], info) == info;
  if (may_have_hung) elections_.erase(port);
  const auto found = elections_.find(port);
  if (found == elections_.end()) return;
  Election& election = found->second;
  if (sent == nullptr) {
    if (smp.is_response() && election.questions.erase(smp.tid()) > 0) {
      election.answers.push_back(info);
    }
  } else if (smp.method() == mad::Method::kGet) {
    election.questions.insert(smp.tid());
  } else if (smp.method() == mad::Method::kSet) {
    constexpr uint32_t kHandover = 1;
    election.has_handed_over |= smp.attribute_modifier() == kHandover;
  }
}

void Elections::JudgeOutcome(const mad::Event& event, fabric::PortRef port,
                             const Election& election) {
  const SmRecord* own = evidence_.sms.Find(port);
  if (own == nullptr || !own->orders || !election.questions.empty() ||
      election.orders_given != evidence_.sms.orders_given() ||
      !troubles_.is_calm_since(election.start) ||
      !(own->is(SmState::kMaster) || own->is(SmState::kStandby))) {
    return;
  }
  const auto has_other_key = [&](const mad::SmInfo& other) {
    return other.Get(kSmInfo.sm_key) != own->orders->sm_key;
  };
  if (std::ranges::any_of(election.answers, has_other_key)) return;
  if (election.has_blamed_key)
    return rule_.Break(event, "an SM reports an SM_Key that it has not met");
  const Guid guid = evidence_.fabric().port(port).guid;
  const bool must_yield = std::ranges::any_of(election.answers, [&](const mad::SmInfo& other) {
    const SmState state = other.Get(kSmInfo.sm_state);
    const bool is_better = std::pair(uint8_t{other.Get(kSmInfo.priority)}, guid) >
                           std::pair(own->orders->priority, other.Get(kSmInfo.guid));
    if (state == SmState::kNotActive) return false;
    return election.is_of_master ? is_better && state != SmState::kDiscovering
                                 : is_better || state == SmState::kMaster;
  });
  // A master steps down only by a handover, which may be refused.
  const bool has_yielded = election.is_of_master && must_yield
                               ? election.has_handed_over
                               : election.has_handed_over || own->is(SmState::kStandby);
  rule_.Judge(must_yield == has_yielded, event,
              must_yield ? "an SM does not give way to one that it has found to be above it"
                         : "an SM gives way, although it has found none above it");
}

}  // namespace weft::scenarios
