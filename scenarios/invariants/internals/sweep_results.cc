#include "scenarios/invariants/internals/sweep_results.h"

#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "scenarios/invariants/outside/subnet.h"

namespace weft::scenarios {
namespace {

// To follow all routes after each sweep of a larger fabric would cost more than the sweep.
constexpr size_t kMostSwitchesFollowed = 64;

}  // namespace

void SweepResults::OnEvent(const mad::Event& event) {
  if (const auto* sent = std::get_if<mad::MadSent>(&event.body)) {
    if (sent->mad.is_smp() && sent->mad.method() == mad::Method::kSet) OnSet(event, *sent);
  } else if (const auto* change = std::get_if<mad::StateChanged>(&event.body)) {
    OnChange(event, *change);
  } else if (const auto* line = std::get_if<mad::Logged>(&event.body)) {
    if (!absl::StrContains(line->text, " Down, to change")) return;
    for (auto& [port, sm] : states_) sm.has_announced_reset |= port.node == event.node;
  }
}

void SweepResults::OnChange(const mad::Event& event, const mad::StateChanged& change) {
  const fabric::PortRef port{event.node, static_cast<PortNumber>(change.number)};
  if (change.subject == mad::Subject::kSm && change.from.empty()) states_[port] = {};
  if (change.subject != mad::Subject::kSweep) return;
  Sm& sm = states_[port];
  if (change.to == "DISCOVER") {
    sm.sweep_start = event.time;
    sm.has_announced_reset = false;
  } else if (change.to == "IDLE") {
    if (change.from == "ACTIVATE" && IsUndisturbed(sm)) {
      is_taken_.Pass();
      ended_ = port;
    }
    sm.sweep_start.reset();
  }
}

void SweepResults::OnSet(const mad::Event& event, const mad::MadSent& sent) {
  const fabric::PortRef sender{event.node, sent.port};
  for (auto& [port, sm] : states_) sm.has_company |= port != sender;
  if (sent.mad.attribute_id() != mad::PortInfo::kId || !sent.destination) return;
  const fabric::Fabric& fabric = evidence_.fabric();
  const fabric::NodeSpec& node = fabric.topology().node(*sent.destination);
  const auto number = static_cast<PortNumber>(sent.mad.attribute_modifier());
  const auto sm = states_.find(sender);
  if (node.is_switch() || number == 0 || number > node.port_count() || sm == states_.end() ||
      !IsInSoleCharge(sm->second)) {
    return;
  }
  using mad::kPortInfo;
  const fabric::Port& port = fabric.port({*sent.destination, number});
  const auto wanted = sent.mad.payload<mad::PortInfo>();
  if (port.state() < mad::PortState::kArmed ||
      wanted.Get(kPortInfo.port_physical_state) == mad::PhysicalState::kDisabled) {
    return;
  }
  const bool must_reset =
      wanted.Get(kPortInfo.neighbor_mtu) != port.info.Get(kPortInfo.neighbor_mtu) ||
      wanted.Get(kPortInfo.operational_vls) != port.info.Get(kPortInfo.operational_vls);
  const bool resets = wanted.Get(kPortInfo.port_state) == mad::PortState::kDown;
  // The first copy of a Set that is repeated may have taken effect.
  resets_.Judge(
      resets == must_reset && (!resets || sm->second.has_announced_reset), event,
      resets ? "the SM takes an adapter Down with no need, or does not say so"
             : "the SM changes the MTU or VLs of an adapter that is up",
      troubles_.last_fault() >= sm->second.sweep_start || troubles_.may_have_done_damage());
}

void SweepResults::OnRefusedSmp(const mad::Event& event, const mad::MadReceived& answer) {
  const auto sm = states_.find({event.node, answer.port});
  if (sm == states_.end() || !IsUndisturbed(sm->second)) return;
  // A clone at the other end of the SM's own cable looks like a loopback plug.
  const fabric::Fabric& fabric = evidence_.fabric();
  is_taken_.Judge(
      false, event, "a device refuses an SMP of a sweep that nothing has disturbed",
      troubles_.may_have_done_damage() || HasDuplicateGuids(fabric, PartAround(fabric, sm->first)));
}

void SweepResults::EndStep() {
  if (!ended_) return;
  const fabric::PortRef port = *std::exchange(ended_, std::nullopt);
  const SmRecord* record = evidence_.sms.Find(port);
  if (record == nullptr || !record->orders || record->orders->takes_routes_from_file ||
      !record->is(mad::SmState::kMaster) || !sms_.all().at(port)->summary().subnet_up ||
      evidence_.fabric().topology().switch_count() > kMostSwitchesFollowed) {
    return;
  }
  const std::string problem = WhySubnetIsNotUp(evidence_, {});
  if (problem.empty()) return is_up_.Pass();
  if (troubles_.may_have_done_damage()) return is_up_.Excuse();
  is_up_.Break("the SM takes the subnet to be up, but " + problem);
}

bool SweepResults::IsInSoleCharge(const Sm& sm) const {
  return sm.sweep_start && !sm.has_company && evidence_.fabric().sm_claims().size() == 1;
}

bool SweepResults::IsUndisturbed(const Sm& sm) const {
  return IsInSoleCharge(sm) && troubles_.is_calm_since(*sm.sweep_start);
}

}  // namespace weft::scenarios
