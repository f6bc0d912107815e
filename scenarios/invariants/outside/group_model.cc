#include "scenarios/invariants/outside/group_model.h"

#include <infiniband/umad_sa_mcm.h>

#include <algorithm>
#include <chrono>

#include "absl/strings/str_cat.h"
#include "fabric/multicast.h"
#include "mad/wire/common_attributes.h"
#include "scenarios/invariants/outside/subnet.h"

namespace weft::scenarios {
namespace {

using mad::kMcMemberRecord;
using mad::McMemberRecord;

constexpr uint8_t kFullStates =
    UMAD_SA_MCM_JOIN_STATE_FULL_MEMBER | UMAD_SA_MCM_JOIN_STATE_SEND_ONLY_FULL_MEMBER;
constexpr uint8_t kReceivingStates =
    UMAD_SA_MCM_JOIN_STATE_FULL_MEMBER | UMAD_SA_MCM_JOIN_STATE_NON_MEMBER;
// Each sender costs a walk of the group's tree, so only the first few are tried.
constexpr int kSendersTried = 4;
// An SA answers from its old picture while a sweep deals with a change, for up to this long.
constexpr Duration kLongestSweep = std::chrono::seconds(10);
// An SA may hold Reports back from a subscriber that leaves so many unanswered.
constexpr size_t kManyReports = 16;
// An SA that is silent leaves its requests unanswered, and they must not pile up here.
constexpr size_t kMostRequestsKept = 1 << 16;

bool AsksForEveryNotice(const mad::InformInfo& filter) {
  using mad::kInformInfo;
  return filter.Get(kInformInfo.subscribe) == 1 && filter.Get(kInformInfo.is_generic) == 1 &&
         filter.Get(kInformInfo.gid) == Gid() &&
         filter.Get(kInformInfo.lid_range_begin) == kPermissiveLid &&
         filter.Get(kInformInfo.type) == UINT16_MAX &&
         filter.Get(kInformInfo.trap_number) == UINT16_MAX &&
         filter.Get(kInformInfo.producer_type) == 0xffffff;
}

}  // namespace

bool GroupModel::Member::is_full() const { return (join_state & kFullStates) != 0; }

bool GroupModel::Group::has_full_member() const {
  return std::ranges::any_of(members, [](const auto& entry) { return entry.second.is_full(); });
}

void GroupModel::Group::DoubtDependents() {
  Time alive_since = Time::max();
  for (const auto& [guid, member] : members) {
    if (member.is_full() && member.is_certain) alive_since = std::min(alive_since, member.since);
  }
  for (auto& [guid, member] : members) {
    if (!member.is_full() && member.since < alive_since) member.is_certain = false;
  }
}

void GroupModel::Term::Doubt(absl::FunctionRef<bool(fabric::PortRef)> is_affected) {
  std::erase_if(subscribers, [&](const auto& entry) { return is_affected(entry.first); });
  for (auto& [mgid, group] : groups) {
    bool doubts_full_member = false;
    for (auto& [guid, member] : group.members) {
      if (member.port && !is_affected(*member.port)) continue;
      member.is_certain = false;
      doubts_full_member |= member.is_full();
    }
    if (doubts_full_member) group.DoubtDependents();
  }
}

GroupModel::Term* GroupModel::TermAt(fabric::PortRef port) {
  const SmRecord* sm = evidence_.sms.Find(port);
  if (sm == nullptr) return nullptr;
  const uint64_t claim = evidence_.fabric().sm_claims().at(port);
  Term& term = terms_[port];
  if (term.claim != claim) {
    term = {.claim = claim};
  } else if (term.number != 0 && term.number != sm->term) {
    // We learn late of a change in an SM that must be asked, and it may have kept its groups.
    term = {.claim = claim, .is_incomplete = !sm->reports_changes};
  }
  term.number = sm->term;
  return &term;
}

void GroupModel::OnEvent(const mad::Event& event) {
  if (const auto* received = std::get_if<mad::MadReceived>(&event.body)) {
    OnReceived(event, *received);
  } else if (const auto* sent = std::get_if<mad::MadSent>(&event.body)) {
    OnSent(event, *sent);
  } else if (const auto* change = std::get_if<mad::StateChanged>(&event.body)) {
    if (change->subject != mad::Subject::kPort || change->from != "ACTIVE") return;
    const fabric::PortRef changed{event.node, static_cast<PortNumber>(change->number)};
    last_trouble_ = event.time;
    for (auto& [sm, term] : terms_) term.Doubt([&](auto port) { return port == changed; });
  } else if (std::holds_alternative<mad::MadLost>(event.body) ||
             std::holds_alternative<mad::MadFaulted>(event.body)) {
    last_trouble_ = event.time;
  }
}

void GroupModel::OnRefusal(NodeId sender, const mad::MadSent& refused) {
  last_trouble_ = evidence_.fabric().queue().now();
  OnSent({.time = *last_trouble_, .node = sender}, refused);
}

void GroupModel::OnReceived(const mad::Event& event, const mad::MadReceived& received) {
  const mad::Mad& mad = received.mad;
  if (mad.mgmt_class() != mad::MgmtClass::kSubnAdm) return;
  Term* term = TermAt({event.node, received.port});
  if (term == nullptr) return;
  if (mad.method() == mad::Method::kReportResp) {
    for (auto& [port, subscriber] : term->subscribers) {
      if (subscriber.lid == received.from.lid ||
          evidence_.fabric().port(port).Holds(received.from.lid)) {
        subscriber.unanswered_reports.erase(mad.tid());
      }
    }
  }
  if (mad.method() != mad::Method::kSet && mad.method() != mad::Method::kDelete) return;
  if (term->requests.size() == kMostRequestsKept) term->requests.clear();
  Request& request = term->requests[{received.from.lid, mad.tid()}];
  if (request.copies++ == 0) request = {mad, event.time, 1};
  request.is_ambiguous |= request.mad != mad || mad.is_rmpp();
}

void GroupModel::OnSent(const mad::Event& event, const mad::MadSent& sent) {
  const mad::Mad& mad = sent.mad;
  if (mad.is_smp() && mad.method() == mad::Method::kSet && sent.destination) {
    OnSetOfPort(*sent.destination, mad, event.time);
  }
  if (mad.mgmt_class() != mad::MgmtClass::kSubnAdm || evidence_.excuses.is_forging()) return;
  Term* term = TermAt({event.node, sent.port});
  if (term == nullptr) return;
  if (mad.method() == mad::Method::kReport) {
    const auto notice = mad.payload<mad::Notice>();
    for (auto& [port, subscriber] : term->subscribers) {
      // The SM may have moved its LID since it subscribed.
      if (subscriber.lid != sent.to.lid && !evidence_.fabric().port(port).Holds(sent.to.lid))
        continue;
      subscriber.unanswered_reports.insert(mad.tid());
      if (notice.Get(mad::kNotice.trap_number) != UMAD_SM_MGID_DESTROYED_TRAP) continue;
      subscriber.told_of_end[notice.Get(mad::kNoticeDetail.gid)] = event.time;
      std::erase(subscriber.owed_ends, notice.Get(mad::kNoticeDetail.gid));
    }
  }
  const auto found = term->requests.find({sent.to.lid, mad.tid()});
  if (!mad.is_response() || found == term->requests.end()) return;
  const Request request = found->second;
  if (--found->second.copies == 0) term->requests.erase(found);
  if (mad.status() != UMAD_STATUS_SUCCESS) return;
  if (request.is_ambiguous || request.mad.attribute_id() != mad.attribute_id()) {
    *term = {.claim = term->claim, .number = term->number, .is_incomplete = true};
  } else if (mad.attribute_id() == mad::InformInfo::kId) {
    OnSubscription(*term, request, sent.to.lid);
  } else if (mad.attribute_id() == McMemberRecord::kId) {
    const auto record = mad.payload<McMemberRecord>();
    request.mad.method() == mad::Method::kDelete ? OnLeft(event, *term, request, record)
                                                 : OnJoined(event, *term, request, record);
  }
}

void GroupModel::OnSetOfPort(NodeId node, const mad::Mad& set, Time now) {
  const fabric::NodeSpec& spec = evidence_.fabric().topology().node(node);
  if (spec.is_switch()) {
    const bool is_of_port0 = set.attribute_modifier() >> 16 == 0;
    if (set.attribute_id() == mad::PKeyTable::kId && is_of_port0) switch_keys_written_ = now;
    return;
  }
  if (set.attribute_id() == mad::PKeyTable::kId) {
    for (int number = 1; number <= spec.port_count(); ++number) {
      const fabric::Port& port = evidence_.fabric().port({node, static_cast<PortNumber>(number)});
      if (port.state() == mad::PortState::kActive) keys_rewritten_[node] = now;
    }
  } else if (set.attribute_id() != mad::PortInfo::kId ||
             set.payload<mad::PortInfo>().Get(mad::kPortInfo.client_reregister) == 0) {
    return;
  }
  for (auto& [sm, term] : terms_) term.Doubt([&](auto port) { return port.node == node; });
}

void GroupModel::OnJoined(const mad::Event& event, Term& term, const Request& request,
                          const McMemberRecord& granted) {
  const Guid guid = granted.Get(kMcMemberRecord.port_gid).guid;
  Group& group = term.groups[granted.Get(kMcMemberRecord.mgid)];
  group.mlid = granted.Get(kMcMemberRecord.mlid);
  group.p_key = granted.Get(kMcMemberRecord.p_key);
  Member& member = group.members.try_emplace(guid, Member{.since = request.received}).first->second;
  const uint8_t asked = request.mad.payload<McMemberRecord>().Get(kMcMemberRecord.join_state);
  const uint8_t held = granted.Get(kMcMemberRecord.join_state);
  JudgeJoinState(event, term, group, member, held == (member.join_state | asked));
  if (!member.is_certain || !member.is_full()) member.since = request.received;
  member.join_state = held;
  member.port = OnlyAdapterPort([&](const fabric::Port& port) { return port.guid == guid; });
  member.is_certain = false;
  if (!member.port || evidence_.fabric().port(*member.port).state() != mad::PortState::kActive) {
    return;
  }
  member.is_certain = HoldsKey(*member.port, group.p_key);
  // The port's table may be newer than the SA's picture, another SM's work, or a forged one.
  const auto rewritten = keys_rewritten_.find(member.port->node);
  join_partitions_.Judge(
      member.is_certain, event, "a port has joined a group outside its partitions",
      (rewritten != keys_rewritten_.end() && event.time - rewritten->second < kLongestSweep) ||
          evidence_.sms.ports().size() > 1 ||
          evidence_.excuses.Disturbed(member.port->node, mad::MgmtClass::kSubnDirected, Time()));
}

void GroupModel::OnLeft(const mad::Event& event, Term& term, const Request& request,
                        const McMemberRecord& left) {
  const Gid mgid = left.Get(kMcMemberRecord.mgid);
  const Guid guid = left.Get(kMcMemberRecord.port_gid).guid;
  Group& group = term.groups[mgid];
  Member& member = group.members.try_emplace(guid, Member{.since = request.received}).first->second;
  const uint8_t asked = request.mad.payload<McMemberRecord>().Get(kMcMemberRecord.join_state);
  const uint8_t held = left.Get(kMcMemberRecord.join_state);
  const bool was_full = member.is_full();
  const bool had_those_bits = (asked & ~member.join_state) == 0;
  member.join_state &= ~asked;
  // With no full member, a group may end and take the port's other bits along.
  const bool is_over = !group.has_full_member();
  JudgeJoinState(event, term, group, member,
                 had_those_bits && (held == member.join_state || (is_over && held == 0)));
  member.join_state = held;
  if (held == 0) group.members.erase(guid);
  if (was_full || is_over) group.DoubtDependents();
  if (was_full && is_over && !term.is_incomplete) {
    for (auto& [port, subscriber] : term.subscribers) {
      if (!HoldsKey(port, group.p_key)) continue;
      const auto told = subscriber.told_of_end.find(mgid);
      if (told != subscriber.told_of_end.end() && told->second >= request.received) {
        reports_ends_.Pass();
      } else {
        subscriber.owed_ends.push_back(mgid);
      }
    }
    group.members.clear();
  }
  if (group.members.empty()) term.groups.erase(mgid);
}

void GroupModel::JudgeJoinState(const mad::Event& event, const Term& term, const Group& group,
                                const Member& member, bool agrees) {
  if (agrees) return join_states_.Pass();
  // Any member that the SA has dropped may have taken the whole group along.
  const bool may_have_lost_a_member = std::ranges::any_of(group.members, [&](const auto& entry) {
    const Member& other = entry.second;
    const bool is_new = &other == &member && other.join_state == 0;
    // A switch that is a member may have lost the partition.
    return (!other.is_certain && !is_new && (other.port || switch_keys_written_ >= other.since)) ||
           (last_trouble_ &&
            std::max(*last_trouble_, evidence_.excuses.last_release()) + kLongestSweep >=
                other.since);
  });
  join_states_.Judge(false, event, "a member's join state is not the sum of its joins and leaves",
                     term.is_incomplete || may_have_lost_a_member);
}

void GroupModel::OnSubscription(Term& term, const Request& request, Lid from) {
  const std::optional<fabric::PortRef> port = OnlyAdapterPort([&](const fabric::Port& candidate) {
    return candidate.info.Get(mad::kPortInfo.lid) == from;
  });
  if (!port) return;
  const auto filter = request.mad.payload<mad::InformInfo>();
  if (AsksForEveryNotice(filter)) {
    term.subscribers[*port].lid = from;
  } else if (filter.Get(mad::kInformInfo.subscribe) == 0) {
    term.subscribers.erase(*port);
  }
}

void GroupModel::JudgeConverged(fabric::PortRef master) {
  Term* term = TermAt(master);
  if (term == nullptr || (term->groups.empty() && term->subscribers.empty())) return;
  const std::optional<SmOrders>& orders = evidence_.sms.Find(master)->orders;
  // Such an SM gives no sign to a port that it has lost and found again.
  if (orders && !orders->asks_to_register && last_trouble_) return reaches_members_.Excuse();
  const std::vector<fabric::PortRef> ends = PartAround(evidence_.fabric(), master).end_ports;
  const std::set<fabric::PortRef> present(ends.begin(), ends.end());
  term->Doubt([&](fabric::PortRef port) { return !present.contains(port); });

  JudgeReports(*term);
  for (const auto& [mgid, group] : term->groups) {
    const auto certain = std::ranges::count_if(
        group.members, [](const auto& entry) { return entry.second.is_certain; });
    if (certain < 2) {
      if (group.members.size() >= 2) reaches_members_.Excuse();
      continue;
    }
    const std::string missed = WhoIsNotReached(mgid, group);
    missed.empty() ? reaches_members_.Pass() : reaches_members_.Break(missed);
  }
}

void GroupModel::JudgeReports(const Term& term) {
  for (const auto& [port, subscriber] : term.subscribers) {
    for (const Gid& mgid : subscriber.owed_ends) {
      if (subscriber.unanswered_reports.size() >= kManyReports) {
        reports_ends_.Excuse();
      } else {
        reports_ends_.Break(absl::StrCat("the group ", FormatGid(mgid), " has ended, and ",
                                         evidence_.NameOf(port),
                                         ", which subscribes to every notice, is not told"));
      }
    }
  }
}

std::string GroupModel::WhoIsNotReached(const Gid& mgid, const Group& group) const {
  std::map<fabric::PortRef, uint8_t> join_states;
  for (const auto& [guid, member] : group.members) {
    if (member.is_certain && member.port) join_states[*member.port] = member.join_state;
  }
  int senders = 0;
  for (const auto& [sender, ignored] : join_states) {
    if (++senders > kSendersTried) break;
    const fabric::MulticastReach reach =
        fabric::TraceMulticast(evidence_.fabric(), sender, group.mlid, group.p_key);
    const std::string from =
        absl::StrCat("a multicast from ", evidence_.NameOf(sender), " to ", FormatGid(mgid));
    if (reach.loops) return from + " runs in a loop";
    std::set<fabric::PortRef> reached = {sender};
    for (const auto& arrival : reach.arrivals) reached.insert(arrival.port);
    for (const auto& [receiver, state] : join_states) {
      if ((state & kReceivingStates) == 0 || reached.contains(receiver)) continue;
      return absl::StrCat(from, " does not reach its member ", evidence_.NameOf(receiver));
    }
  }
  return "";
}

std::optional<fabric::PortRef> GroupModel::OnlyAdapterPort(
    absl::FunctionRef<bool(const fabric::Port&)> is_wanted) const {
  std::optional<fabric::PortRef> found;
  for (const fabric::PortRef end : evidence_.fabric().topology().EndPorts()) {
    if (!is_wanted(evidence_.fabric().port(end))) continue;
    if (found || end.port == 0) return std::nullopt;
    found = end;
  }
  return found;
}

bool GroupModel::HoldsKey(fabric::PortRef port, PKey key) const {
  return std::ranges::any_of(evidence_.fabric().port(port).p_keys(),
                             [&](PKey own) { return PartitionOf(own) == PartitionOf(key); });
}

}  // namespace weft::scenarios
