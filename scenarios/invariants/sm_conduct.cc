#include "scenarios/invariants/sm_conduct.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "mad/wire/common_attributes.h"
#include "scenarios/world/world.h"
#include "sm/subnet.h"

namespace weft::scenarios {
namespace {

constexpr uint32_t kHandover = 1;

bool IsSmp(const mad::Mad& mad, mad::Method method, mad::AttributeId attribute) {
  return mad.attribute_id() == attribute && mad.method() == method && mad.is_smp() &&
         mad.status() == UMAD_STATUS_SUCCESS;
}

}  // namespace

void SmConduct::OnEvent(const mad::Event& event) {
  if (owes_call_ && event.time > owes_call_->time) {
    violation_.Report(*std::exchange(owes_call_, std::nullopt),
                      "a standby that outranks the master has stopped calling for a handover");
  }
  if (const auto* received = std::get_if<mad::MadReceived>(&event.body)) {
    if (IsSmp(received->mad, mad::Method::kGetResp, mad::SmInfo::kId)) OnSmInfo(event, *received);
  } else if (const auto* sent = std::get_if<mad::MadSent>(&event.body)) {
    if (sent->mad.is_smp() && sent->mad.method() != mad::Method::kGet) OnSent(event, *sent);
  } else if (const auto* change = std::get_if<mad::StateChanged>(&event.body)) {
    OnChange(event, *change);
  } else if (const auto* log = std::get_if<mad::Logged>(&event.body)) {
    OnLog(event, *log);
  } else if (std::holds_alternative<mad::MadFaulted>(event.body)) {
    smps_disturbed_ = true;
  } else if (std::holds_alternative<mad::StatementRun>(event.body)) {
    owes_call_.reset();  // It may pause or kill the SM.
  } else if (std::holds_alternative<mad::MadLost>(event.body)) {
    // Nobody was waiting for that answer.
    if (owes_call_ && owes_call_->id == event.cause) owes_call_.reset();
    for (auto& [port, sm] : sms_) {
      if (sm.rival_heard && sm.rival_heard->id == event.cause) sm.rival_heard.reset();
    }
  }
}

void SmConduct::OnSmInfo(const mad::Event& event, const mad::MadReceived& received) {
  const fabric::PortRef port{event.node, received.port};
  if (!world_.sms().contains(port) || world_.paused(event.node) || excuses_.refused_sends) return;
  const sm::Options& options = world_.sm_options(port);
  const auto other = received.mad.payload<mad::SmInfo>();
  if (other.Get(mad::kSmInfo.sm_key) != options.sm_key) return;
  const bool is_master = other.Get(mad::kSmInfo.sm_state) == mad::SmState::kMaster;
  const bool is_standby = other.Get(mad::kSmInfo.sm_state) == mad::SmState::kStandby;
  const bool is_better =
      std::pair<int, Guid>(other.Get(mad::kSmInfo.priority), world_.fabric().port(port).guid) >
      std::pair(options.priority, other.Get(mad::kSmInfo.guid));
  Sm& sm = sms_[port];
  // After a recabling, the path to one SM may lead to another, whose answer does not count.
  if (world_.fabric().recablings() > 0) return;
  if (sm.phase == "LIGHT" && (is_master || (is_standby && is_better))) sm.rival_heard = event;
  if (sm.state == "STANDBY" && sm.has_called_for_handover && is_master && !is_better) {
    owes_call_ = event;
  }
}

void SmConduct::OnSent(const mad::Event& event, const mad::MadSent& sent) {
  const auto found = sms_.find({event.node, sent.port});
  if (found == sms_.end() || excuses_.is_forging) return;
  Sm& sm = found->second;
  const mad::Mad& smp = sent.mad;
  if (IsSmp(smp, mad::Method::kSet, mad::PortInfo::kId)) {
    if (sent.destination && smp.payload<mad::PortInfo>().Get(mad::kPortInfo.client_reregister)) {
      sm.asked_to_register.insert(
          {*sent.destination, static_cast<PortNumber>(smp.attribute_modifier())});
    }
  } else if (IsSmp(smp, mad::Method::kGetResp, mad::SmInfo::kId)) {
    if (smp.attribute_modifier() == kHandover) sm.asked_to_register.clear();
  } else if (IsSmp(smp, mad::Method::kTrap, mad::Notice::kId) &&
             smp.payload<mad::Notice>().Get(mad::kNotice.producer_type) ==
                 mad::Notice::kClassManager) {
    sm.has_called_for_handover = sm.state == "STANDBY";
    if (owes_call_ && owes_call_->node == event.node) owes_call_.reset();
  }
}

void SmConduct::OnChange(const mad::Event& event, const mad::StateChanged& change) {
  const fabric::PortRef port{event.node, static_cast<PortNumber>(change.number)};
  const auto has_top = [&] { return world_.fabric().forwarding_tables().top(event.node) != Lid(); };
  if (change.subject == mad::Subject::kSm) {
    Sm& sm = sms_[port];
    sm = {.state = change.to, .phase = change.from.empty() ? "" : sm.phase};
    if (owes_call_ && owes_call_->node == event.node) owes_call_.reset();
  } else if (change.subject == mad::Subject::kSweep) {
    OnPhase(sms_[port], change.to);
  } else if (change.subject == mad::Subject::kNode && change.to == "OFF") {
    if (has_top() && std::ranges::any_of(
                         sms_, [](const auto& entry) { return entry.second.phase == "ROUTE"; })) {
      reset_in_sweep_.insert(event.node);
    }
  } else if (change.subject == mad::Subject::kPort && change.to == "ACTIVE") {
    // A Set that is late, or another SM's, may activate a port at any time.
    const bool is_undisturbed =
        excuses_.sms_started == 1 && !smps_disturbed_ && !excuses_.forged_smps;
    if (is_undisturbed && reset_in_sweep_.contains(event.node) && !has_top()) {
      violation_.Report(event, "a port becomes Active on a switch that has lost its tables");
    }
  }
}

void SmConduct::OnPhase(Sm& sm, absl::string_view phase) {
  sm.phase = phase;
  if (phase == "LIGHT" && sm.rival_heard) {
    violation_.Report(*sm.rival_heard, "a light sweep meets a rival SM, and no heavy one follows");
  } else if (phase == "DISCOVER") {
    sm.rival_heard.reset();
    reset_in_sweep_.clear();
  }
}

void SmConduct::OnLog(const mad::Event& event, const mad::Logged& log) {
  // A port that moves away and back within one sweep does look like two.
  if (log.component == "sm" && absl::StartsWith(log.text, "duplicate GUID:") &&
      world_.fabric().recablings() == 1 && !HasDuplicateGuids()) {
    violation_.Report(event, "the SM reports a duplicate GUID, and there is none");
  }
}

bool SmConduct::HasDuplicateGuids() const {
  std::set<Guid> guids;
  return !std::ranges::all_of(world_.fabric().topology().nodes(),
                              [&](const auto& node) { return guids.insert(node.guid).second; });
}

std::string SmConduct::WhoWasNotAskedToRegister() const {
  const fabric::Fabric& fabric = world_.fabric();
  for (const auto& [port, sm] : world_.sms()) {
    const sm::Subnet* subnet = sm->subnet();
    if (sm->state() != sm::State::kMaster || !sm->summary().subnet_up || subnet == nullptr ||
        !world_.sm_options(port).client_reregister || HasDuplicateGuids()) {
      continue;
    }
    for (const fabric::PortRef end : fabric.topology().EndPorts()) {
      if (end.port == 0 || fabric.port(end).state() != mad::PortState::kActive ||
          !subnet->FindPort(fabric.port(end).guid) ||
          sms_.at(port).asked_to_register.contains(end)) {
        continue;
      }
      return absl::StrCat("the new master on ", world_.names().PortName(port), " has not asked ",
                          world_.names().PortName(end), " to register again");
    }
  }
  return "";
}

}  // namespace weft::scenarios
