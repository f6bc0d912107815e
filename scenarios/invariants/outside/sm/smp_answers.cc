#include "scenarios/invariants/outside/sm/smp_answers.h"

#include <algorithm>
#include <utility>

#include "mad/wire/common_attributes.h"

namespace weft::scenarios::reference {
namespace {

using mad::kSmInfo;
using mad::SmState;

// The state that a Set of SMInfo with this modifier leads to, or nothing if it is refused.
std::optional<SmState> StateAfterControl(uint32_t modifier, SmState state) {
  enum Control : uint8_t { kHandover = 1, kAcknowledge, kDisable, kStandby, kDiscover };
  if (modifier == kAcknowledge) return state;
  if (modifier == kHandover && state != SmState::kNotActive) return SmState::kMaster;
  if (modifier == kDisable && (state == SmState::kStandby || state == SmState::kNotActive)) {
    return SmState::kNotActive;
  }
  if ((modifier == kStandby && state == SmState::kNotActive) ||
      (modifier == kDiscover && state == SmState::kStandby)) {
    return SmState::kDiscovering;
  }
  return std::nullopt;
}

}  // namespace

void SmpAnswers::OnReceived(const mad::Event& event, const mad::MadReceived& received) {
  const mad::Mad& smp = received.mad;
  const bool is_trap = smp.method() == mad::Method::kTrap &&
                       smp.attribute_id() == mad::Notice::kId &&
                       smp.mgmt_class() == mad::MgmtClass::kSubnLidRouted;
  const bool is_sm_info = smp.attribute_id() == mad::SmInfo::kId &&
                          (smp.method() == mad::Method::kGet || smp.method() == mad::Method::kSet);
  if (!is_trap && !is_sm_info) return;
  const fabric::PortRef port{event.node, received.port};
  const SubnetWatch::Sm* sm = watch_.FindAwake(port);
  // An SM that must check the subnet first shows another state than it has.
  if (sm == nullptr || (is_sm_info && !sm->orders->may_reconfigure) ||
      smp.Get(mad::kHeader.base_version) != UMAD_BASE_VERSION ||
      smp.Get(mad::kHeader.class_version) != mad::ClassVersion(smp.mgmt_class())) {
    return;
  }
  owed_ = {event.id, port, smp.tid(), is_trap, sm->orders->settings.m_key};
  if (is_sm_info) ExpectSmInfo(smp, *sm->orders, *owed_);
}

void SmpAnswers::ExpectSmInfo(const mad::Mad& request, const SubnetOrders& orders,
                              Owed& owed) const {
  constexpr uint64_t kDefaultSmKey = 1;
  const SmRecord& sm = *evidence_.sms.Find(owed.port);
  const bool is_set = request.method() == mad::Method::kSet;
  const bool has_m_key = owed.m_key == MKey() || request.Get(mad::kSmp.m_key) == owed.m_key;
  if (!has_m_key && (is_set || orders.settings.m_key_protection >= 2)) return;

  const uint64_t shown_key = request.payload<mad::SmInfo>().Get(kSmInfo.sm_key);
  const bool has_sm_key = shown_key == sm.sm_key || (shown_key == 0 && sm.sm_key == kDefaultSmKey);
  std::optional<SmState> next = sm.state;
  if (is_set) {
    next = has_sm_key ? StateAfterControl(request.attribute_modifier(), *sm.state) : std::nullopt;
  }
  owed.status = next ? UMAD_STATUS_SUCCESS : UMAD_STATUS_INVALID_ATTR_VALUE;
  const bool hides_key = !has_m_key && orders.settings.m_key_protection == 1;
  owed.info.Set(kSmInfo.guid, evidence_.fabric().port(owed.port).guid)
      .Set(kSmInfo.sm_key, hides_key ? 0 : *sm.sm_key)
      .Set(kSmInfo.priority, *sm.priority)
      .Set(kSmInfo.sm_state, next.value_or(*sm.state));
}

void SmpAnswers::OnSent(const mad::Event& event, const mad::MadSent& sent) {
  const mad::Mad& smp = sent.mad;
  if (!owed_ || !smp.is_response() || smp.tid() != owed_->tid) return;
  const Owed owed = *std::exchange(owed_, std::nullopt);
  if (owed.is_trap) {
    return represses_.Judge(
        smp.method() == mad::Method::kTrapRepress && smp.Get(mad::kSmp.m_key) == owed.m_key, event,
        "a trap is not repressed with the M_Key");
  }
  JudgeActCount(event, owed.port, smp.payload<mad::SmInfo>().Get(kSmInfo.act_count));
  const mad::SmInfo info = smp.payload<mad::SmInfo>().Set(kSmInfo.act_count, 0);
  sm_info_.Judge(smp.status() == owed.status && info == owed.info, event,
                 owed.status ? "an SM's answer to SMInfo is not what its state and options give"
                             : "an SM answers an SMInfo that lacks the M_Key");
}

// It counts each SMP and each answer of its own. A window of them may have been counted last time,
// and after a fault one SMP may have several answers.
void SmpAnswers::JudgeActCount(const mad::Event& event, fabric::PortRef port, uint32_t count) {
  const SubnetWatch::Sm& sm = *watch_.Find(port);
  const Activity last = std::exchange(activity_[port], {sm.claim, count});
  if (last.claim != sm.claim) return;
  const int64_t smps = watch_.last_loss() || watch_.tally().faults > 0 || !sm.has_first_orders
                           ? 0
                           : last.smps - 2 * int64_t{sm.orders->smp_window};
  sm_info_.Judge(count - last.count > std::max<int64_t>(smps, 0), event,
                 "an SM's ActCount has grown less than it has worked");
}

void SmpAnswers::EndStep() {
  if (!owed_) return;
  const Owed owed = *std::exchange(owed_, std::nullopt);
  if (owed.is_trap)
    return represses_.Break("a trap that has reached an SM is not repressed", owed.event);
  owed.status ? sm_info_.Break("an SM does not answer SMInfo", owed.event) : sm_info_.Pass();
}

}  // namespace weft::scenarios::reference
