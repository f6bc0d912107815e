#include "traces/analysis/suspects.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "mad/wire/cm_messages.h"
#include "traces/routine.h"

namespace weft::traces {
namespace {

// Of a group or of a node. The rest are mostly in the same plight.
constexpr size_t kMostIdsExplained = 2;
constexpr size_t kMostCallsKept = 8;

// Whether a MAD's sender expects no more of it than that: a CM message for a scripted node, a late
// answer, or a trap for an SM that is gone.
bool IsHarmlessLoss(const mad::MadLost& lost, const mad::Mad* mad) {
  if (lost.reason == "no pending send" || lost.reason == "no such trap") return true;
  return lost.reason == "no receiver" && mad != nullptr &&
         (mad->mgmt_class() == mad::MgmtClass::kCm || mad->method() == mad::Method::kTrap);
}

absl::string_view RootOf(absl::string_view name) { return name.substr(0, name.find('.')); }

bool Mentions(const StatementWords& statement, absl::string_view word) {
  return std::ranges::any_of(statement.values(), [&](const std::string& value) {
    return absl::EqualsIgnoreCase(value, word);
  });
}

}  // namespace

bool IsTrouble(const mad::Event& event, const RecentMads& recent) {
  if (const auto* lost = std::get_if<mad::MadLost>(&event.body)) {
    return !IsHarmlessLoss(*lost, recent.Find(lost->sent));
  }
  if (const auto* raised = std::get_if<mad::Raised>(&event.body)) {
    return raised->kind == "UNREACHABLE" || raised->kind == "REJECTED" ||
           absl::StrContains(raised->kind, "ERR") ||
           (raised->subject == mad::Subject::kQp ? raised->code != 0 : raised->code < 0);
  }
  if (const auto* log = std::get_if<mad::Logged>(&event.body)) {
    // Traces of format 1 have lost data as a line of this component.
    return log->severity >= mad::Severity::kWarning || log->component == "data";
  }
  return std::holds_alternative<mad::MadFaulted>(event.body) ||
         std::holds_alternative<mad::DataLost>(event.body) ||
         std::holds_alternative<mad::DataDelayed>(event.body) ||
         std::holds_alternative<mad::StaleConnection>(event.body);
}

void Suspects::OnEvent(const mad::Event& event, const RecentMads& recent) {
  now_ = event.time;
  if (const auto* sent = std::get_if<mad::MadSent>(&event.body)) {
    if (sent->mad.mgmt_class() == mad::MgmtClass::kCm) OnMessage(event, *sent);
  } else if (const auto* change = std::get_if<mad::StateChanged>(&event.body)) {
    OnChange(event, *change);
  } else if (const auto* raised = std::get_if<mad::Raised>(&event.body)) {
    OnRaised(event, *raised, IsTrouble(event, recent));
  } else if (const auto* lost = std::get_if<mad::MadLost>(&event.body)) {
    if (IsTrouble(event, recent)) OnMishap(event.id, recent.Find(lost->sent));
  } else if (const auto* fault = std::get_if<mad::MadFaulted>(&event.body)) {
    OnMishap(event.id, recent.Find(fault->sent));
  } else if (const auto* waiting = std::get_if<mad::Waiting>(&event.body)) {
    const WaitKey key(event.node, waiting->subject, waiting->number);
    const Duration left =
        waiting->next_attempt > Duration() ? waiting->next_attempt : waiting->left;
    waits_[key] = {event.id, event.time + left};
    if (waiting->outcome.empty()) waits_.erase(key);
    if (waiting->subject == mad::Subject::kSm) missed_polls_[event.node] = waiting->missed;
  } else if (const auto* named = std::get_if<mad::Named>(&event.body)) {
    if (named->subject != mad::Subject::kCmId) return;
    ids_[{event.node, named->number}].name = named->name;
    names_[named->name] = {event.node, named->number};
  } else if (const auto* statement = std::get_if<mad::StatementRun>(&event.body)) {
    if (IsRoutine(*statement)) return;
    const StatementWords words(statement->text);
    std::vector<mad::EventId>& calls = calls_[words.word(1)];
    if (calls.size() == kMostCallsKept) calls.erase(calls.begin() + 1);
    calls.push_back(event.id);
    if (!words.option("as").empty())
      works_[words.option("as")] = {event.id, std::string(words.word(1))};
  }
}

void Suspects::OnMessage(const mad::Event& event, const mad::MadSent& sent) {
  const mad::AttributeId message = sent.mad.attribute_id();
  const uint64_t own = sent.mad.Get(mad::kRtu.local_comm_id).value();
  const auto id = ids_.find({event.node, own});
  if (id == ids_.end() || message == UMAD_CM_ATTR_SIDR_REP) return;
  senders_[own] = event.node;
  id->second.last_mishap = {};
  id->second.peer_node = sent.destination.value_or(id->second.peer_node);
  if (message == UMAD_CM_ATTR_REQ || message == UMAD_CM_ATTR_SIDR_REQ) {
    id->second.service = sent.mad.Get(mad::kReq.service_id);
    if (message == UMAD_CM_ATTR_REQ) id->second.qpn = sent.mad.Get(mad::kReq.local_qpn).value();
    return;
  }
  if (message == UMAD_CM_ATTR_REP) id->second.qpn = sent.mad.Get(mad::kRep.local_qpn).value();
  id->second.peer = sent.mad.Get(mad::kRtu.remote_comm_id).value();
  if (const auto peer = ids_.find({id->second.peer_node, id->second.peer}); peer != ids_.end()) {
    peer->second.peer = own;
  }
}

void Suspects::OnChange(const mad::Event& event, const mad::StateChanged& change) {
  // A run that has failed still destroys its QPs. One that goes with its ID is seen below.
  if (change.subject == mad::Subject::kQp && change.to == "DESTROYED") return;
  waits_.erase({event.node, change.subject, change.number});
  if (change.subject == mad::Subject::kCmId) {
    waits_.erase({event.node, mad::Subject::kAltPath, change.number});
    Id& id = ids_[{event.node, change.number}];
    if (change.from.empty()) id.birth = event.id;
    id.state = change.to;
    id.last_change = id.last_event = event.id;
    if (change.to == "DESTROYED") waits_.erase({event.node, mad::Subject::kQp, id.qpn});
    if (change.from == "IDLE") id.has_failed = false;
  } else if (change.subject == mad::Subject::kQp) {
    Qp& qp = qps_[{event.node, change.number}];
    if (change.from.empty() || change.to == "RESET") qp = {};
    qp.last_change = event.id;
  } else if (change.subject == mad::Subject::kNode && change.to == "OFF") {
    waits_.erase(waits_.lower_bound({event.node, mad::Subject(), 0}),
                 waits_.upper_bound({event.node, mad::Subject::kNode, UINT64_MAX}));
    // Its IDs end with it, and record nothing.
    for (auto& [key, id] : ids_) {
      if (key.first == event.node && id.state != "DESTROYED") {
        id.state = "DESTROYED";
        id.last_event = event.id;
        id.has_failed = true;
      }
    }
  }
}

void Suspects::OnRaised(const mad::Event& event, const mad::Raised& raised, bool is_trouble) {
  if (raised.subject == mad::Subject::kQp) {
    waits_.erase({event.node, raised.subject, raised.number});
    Qp& qp = qps_[{event.node, raised.number}];
    if (is_trouble && qp.first_failure == mad::EventId()) qp.first_failure = event.id;
    return;
  }
  Id& id = ids_[{event.node, raised.number}];
  id.last_raised = raised.kind;
  id.last_event = event.id;
  id.has_failed = is_trouble;
}

void Suspects::OnMishap(mad::EventId mishap, const mad::Mad* mad) {
  if (mad == nullptr || mad->mgmt_class() != mad::MgmtClass::kCm) return;
  // A SIDR_REP, and a REJ from no ID, count against the ID that waits for them.
  uint64_t own = mad->Get(mad::kRtu.local_comm_id).value();
  if (own == 0) own = mad->Get(mad::kRtu.remote_comm_id).value();
  if (const auto sender = senders_.find(own); sender != senders_.end()) {
    ids_[{sender->second, own}].last_mishap = mishap;
  }
}

mad::EventId Suspects::BirthOf(NodeId node, CommId id) const {
  const auto found = ids_.find({node, id.value()});
  return found == ids_.end() ? mad::EventId() : found->second.birth;
}

mad::EventId Suspects::LastChangeOf(NodeId node, CommId id) const {
  const auto found = ids_.find({node, id.value()});
  return found == ids_.end() ? mad::EventId() : found->second.last_change;
}

Suspects::List Suspects::For(const StatementWords& failed) const {
  List list;
  const bool is_expectation = absl::EqualsIgnoreCase(failed.word(0), "expect");
  const bool is_about_data = Mentions(failed, "completion") || Mentions(failed, "qp");
  bool names_id = false;
  for (size_t index = 1; !failed.word(index).empty(); ++index) {
    absl::string_view name = failed.word(index);
    if (const auto work = works_.find(name); work != works_.end() && is_about_data) {
      list.calls.push_back(work->second.first);
      list.events.push_back(work->second.first);
      name = work->second.second;
    } else {
      AddCallsOn(name, list);
    }
    for (const IdKey& key : IdsCalled(name, failed)) {
      is_about_data ? AddQp({key.first, ids_.at(key).qpn}, list) : AddId(key, list);
      names_id |= ids_.at(key).state != "LISTEN";
    }
  }
  for (const std::string& value : failed.values()) {
    if (const std::optional<NodeId> node = circumstances_.NodeCalled(value))
      AddAilments(*node, list);
  }
  // The CM's messages are in capitals, and other MADs have a dot in their names.
  const bool awaits_cm = Mentions(failed, "event") || Mentions(failed, "stale") ||
                         Mentions(failed, "counters") ||
                         (Mentions(failed, "mad") && !absl::StrContains(failed.word(2), '.') &&
                          !absl::StrContains(failed.word(3), '.'));
  if (awaits_cm && !names_id) AddWaitingIds(circumstances_.NodeCalled(failed.option("from")), list);
  list.is_explained_by_wait = !list.waits.empty();
  AddSms(is_expectation && !names_id && !awaits_cm && !is_about_data, list);
  return list;
}

// Of a group, these are members that are not in the state, nor had the event, that the line names.
std::vector<Suspects::IdKey> Suspects::IdsCalled(absl::string_view selector,
                                                 const StatementWords& failed) const {
  if (const auto found = names_.find(std::string(selector)); found != names_.end())
    return {found->second};
  const std::string prefix = absl::StrCat(RootOf(selector), ".");
  std::vector<IdKey> members;
  for (auto member = names_.lower_bound(prefix);
       absl::StrContains(selector, '*') && member != names_.end() &&
       absl::StartsWith(member->first, prefix);
       ++member) {
    const Id& id = ids_.at(member->second);
    if (!Mentions(failed, id.state) && !Mentions(failed, id.last_raised))
      members.push_back(member->second);
  }
  const auto is_in_trouble = [&](const IdKey& key) {
    const auto qp = qps_.find({key.first, ids_.at(key).qpn});
    return ids_.at(key).has_failed ||
           (qp != qps_.end() && qp->second.first_failure != mad::EventId());
  };
  std::stable_partition(members.begin(), members.end(), is_in_trouble);
  members.resize(std::min(members.size(), kMostIdsExplained));
  return members;
}

void Suspects::AddId(const IdKey& key, List& list) const {
  AddOneEnd(key, list);
  const Id& id = ids_.at(key);
  if (id.has_failed || id.state == "LISTEN") return;
  if (id.state == "IDLE" && id.last_raised.empty()) {  // It may be waiting for its path.
    for (const absl::string_view name : {absl::string_view(id.name), RootOf(id.name)}) {
      if (const auto calls = calls_.find(name); calls != calls_.end())
        list.calls.push_back(calls->second.back());
    }
  }
  if (id.peer_node == mad::kNoNode) return;
  AddAilments(id.peer_node, list);
  if (ids_.contains({id.peer_node, id.peer})) AddOneEnd({id.peer_node, id.peer}, list);
  // A request that has no answer may lie with a listener that is paused, manual or full.
  const auto* listener = circumstances_.ListenerFor(id.peer_node, id.service);
  if (listener != nullptr && absl::EndsWith(id.state, "REQ_SENT") &&
      id.last_mishap == mad::EventId()) {
    AddOneEnd({id.peer_node, listener->comm_id}, list);
  }
}

void Suspects::AddOneEnd(const IdKey& key, List& list) const {
  const Id& id = ids_.at(key);
  list.events.insert(list.events.end(), {id.last_event, id.last_mishap});
  list.has_trouble |= id.has_failed || id.last_mishap != mad::EventId();
  AddCallsOn(id.name, list);
  AddAilments(key.first, list);
  AddWaits(key.first, mad::Subject::kCmId, key.second, list);
  AddWaits(key.first, mad::Subject::kAltPath, key.second, list);
}

// Once a QP has failed, its other work is only flushed.
void Suspects::AddQp(const IdKey& key, List& list) const {
  const auto qp = qps_.find(key);
  if (qp == qps_.end()) return;
  if (qp->second.first_failure != mad::EventId()) {
    list.events.insert(list.events.end(), {qp->second.first_failure, qp->second.last_change});
    list.has_trouble = true;
  }
  AddWaits(key.first, mad::Subject::kQp, key.second, list);
}

// A call has no cause but its line, so the calls on an ID, its group or a node stand in for one.
void Suspects::AddCallsOn(absl::string_view name, List& list) const {
  if (name.empty()) return;
  for (const std::string& word :
       {std::string(name), std::string(RootOf(name)), absl::StrCat(RootOf(name), ".*")}) {
    const auto calls = calls_.find(word);
    if (calls != calls_.end())
      list.events.insert(list.events.end(), calls->second.begin(), calls->second.end());
  }
}

// Those that are next to repeat a message.
void Suspects::AddWaitingIds(std::optional<NodeId> node, List& list) const {
  std::vector<std::pair<Time, IdKey>> waiting;
  for (const auto& [key, wait] : waits_) {
    const auto& [on, subject, number] = key;
    if (subject != mad::Subject::kCmId && subject != mad::Subject::kAltPath) continue;
    const auto id = ids_.find({on, number});
    if (id == ids_.end() || id->second.state == "TIMEWAIT") continue;
    if (!node || on == node || id->second.peer_node == node)
      waiting.emplace_back(wait.due, id->first);
  }
  std::ranges::sort(waiting);
  waiting.resize(std::min(waiting.size(), kMostIdsExplained));
  for (const auto& [due, key] : waiting) AddId(key, list);
}

// Whatever the line is about, it matters if the subnet has lost its master.
void Suspects::AddSms(bool is_asked, List& list) const {
  const auto works = [&](const auto& entry) {
    return entry.second.end == mad::EventId() && circumstances_.WhatAils(entry.first).empty();
  };
  const bool has_master = std::ranges::any_of(circumstances_.sms(), [&](const auto& entry) {
    return works(entry) && entry.second.state == "MASTER";
  });
  if (!is_asked && (has_master || list.calls.empty())) return;
  for (const auto& entry : circumstances_.sms()) {
    const auto& [node, sm] = entry;
    if (works(entry)) {
      list.events.push_back(sm.last_change);
      if (sm.state == "MASTER") AddWaits(node, mad::Subject::kSweep, std::nullopt, list);
      // While a master runs, a standby's wait is news only if it cannot reach that master.
      if (!has_master || (missed_polls_.contains(node) && missed_polls_.at(node) > 0))
        AddWaits(node, mad::Subject::kSm, std::nullopt, list);
    } else if (!has_master) {
      list.events.push_back(sm.end);
      AddAilments(node, list);
      list.has_trouble = true;
    }
  }
}

void Suspects::AddAilments(NodeId node, List& list) const {
  const std::vector<mad::EventId> ailments = circumstances_.WhatAils(node);
  list.events.insert(list.events.end(), ailments.begin(), ailments.end());
}

void Suspects::AddWaits(NodeId node, mad::Subject subject, std::optional<uint64_t> number,
                        List& list) const {
  const auto end = waits_.upper_bound({node, subject, number.value_or(UINT64_MAX)});
  for (auto wait = waits_.lower_bound({node, subject, number.value_or(0)}); wait != end; ++wait) {
    if (wait->second.due >= now_) list.waits.push_back(wait->second);
  }
}

}  // namespace weft::traces
