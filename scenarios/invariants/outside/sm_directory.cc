#include "scenarios/invariants/outside/sm_directory.h"

#include <utility>

namespace weft::scenarios {
namespace {

mad::SmState SmStateNamed(absl::string_view name) {
  for (const mad::SmState state :
       {mad::SmState::kDiscovering, mad::SmState::kStandby, mad::SmState::kMaster}) {
    if (name == SmStateName(state)) return state;
  }
  return mad::SmState::kNotActive;
}

}  // namespace

absl::string_view SmStateName(mad::SmState state) {
  switch (state) {
    case mad::SmState::kDiscovering:
      return "DISCOVERING";
    case mad::SmState::kStandby:
      return "STANDBY";
    case mad::SmState::kMaster:
      return "MASTER";
    default:
      return "NOT_ACTIVE";
  }
}

void SmDirectory::OnEvent(const mad::Event& event) {
  if (const auto* change = std::get_if<mad::StateChanged>(&event.body)) {
    if (change->subject != mad::Subject::kSm) return;
    if (Entry* entry = Current({event.node, static_cast<PortNumber>(change->number)})) {
      entry->record.reports_changes = true;
      Enter(*entry, SmStateNamed(change->to));
    }
    return;
  }
  const auto* sent = std::get_if<mad::MadSent>(&event.body);
  if (sent == nullptr || !sent->mad.is_smp() || sent->mad.attribute_id() != mad::SmInfo::kId ||
      sent->mad.method() != mad::Method::kGetResp || sent->mad.status() != UMAD_STATUS_SUCCESS) {
    return;
  }
  Entry* entry = Current({event.node, sent->port});
  if (entry == nullptr || entry->record.reports_changes) return;
  const auto info = sent->mad.payload<mad::SmInfo>();
  Enter(*entry, info.Get(mad::kSmInfo.sm_state));
  entry->record.priority = info.Get(mad::kSmInfo.priority);
  if (const uint64_t key = info.Get(mad::kSmInfo.sm_key); key != 0) entry->record.sm_key = key;
}

void SmDirectory::SetOrders(fabric::PortRef port, const SmOrders& orders) {
  Entry* entry = Current(port);
  if (entry == nullptr) return;
  ++orders_given_;
  entry->record.orders = orders;
  entry->record.priority = orders.priority;
  entry->record.sm_key = orders.sm_key;
}

std::vector<fabric::PortRef> SmDirectory::ports() const {
  std::vector<fabric::PortRef> found;
  for (const auto& [port, claim] : fabric_.sm_claims()) found.push_back(port);
  return found;
}

const SmRecord* SmDirectory::Find(fabric::PortRef port) const {
  const auto claim = fabric_.sm_claims().find(port);
  if (claim == fabric_.sm_claims().end()) return nullptr;
  const auto entry = entries_.find(port);
  const bool is_current = entry != entries_.end() && entry->second.claim == claim->second;
  return is_current ? &entry->second.record : &silent_;
}

bool SmDirectory::IsMaster(fabric::PortRef port) const {
  const SmRecord* sm = Find(port);
  return sm != nullptr && sm->is(mad::SmState::kMaster);
}

bool SmDirectory::HasEverRunOn(NodeId node) const {
  const auto first = entries_.lower_bound({node, 0});
  return first != entries_.end() && first->first.node == node;
}

void SmDirectory::ForgetAnswers() {
  for (auto& [port, entry] : entries_) {
    if (!entry.record.reports_changes) entry.record.state.reset();
  }
}

SmDirectory::Entry* SmDirectory::Current(fabric::PortRef port) {
  const auto claim = fabric_.sm_claims().find(port);
  if (claim == fabric_.sm_claims().end()) return nullptr;
  Entry& entry = entries_[port];
  if (entry.claim != claim->second) entry = {.claim = claim->second};
  return &entry;
}

void SmDirectory::Enter(Entry& entry, mad::SmState state) {
  if (std::exchange(entry.last_known, state) != state) entry.record.term = ++terms_;
  entry.record.state = state;
}

}  // namespace weft::scenarios
