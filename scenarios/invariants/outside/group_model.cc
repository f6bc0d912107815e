#include "scenarios/invariants/outside/group_model.h"

#include <infiniband/umad_sa_mcm.h>

#include <algorithm>

#include "fabric/multicast.h"
#include "mad/wire/common_attributes.h"
#include "scenarios/world/subnet_managers.h"
#include "sm/sa/reporter.h"
#include "sm/subnet.h"

namespace weft::scenarios {
namespace {

using mad::kMcMemberRecord;

constexpr uint8_t kFullStates =
    UMAD_SA_MCM_JOIN_STATE_FULL_MEMBER | UMAD_SA_MCM_JOIN_STATE_SEND_ONLY_FULL_MEMBER;
constexpr uint8_t kReceivingStates =
    UMAD_SA_MCM_JOIN_STATE_FULL_MEMBER | UMAD_SA_MCM_JOIN_STATE_NON_MEMBER;
// Each costs a walk of the group's tree.
constexpr int kSendersTried = 4;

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

bool GroupModel::Group::has_full_member() const {
  return std::ranges::any_of(join_states,
                             [](const auto& entry) { return (entry.second & kFullStates) != 0; });
}

void GroupModel::OnEvent(const mad::Event& event) {
  if (const auto* received = std::get_if<mad::MadReceived>(&event.body)) {
    if (received->mad.mgmt_class() == mad::MgmtClass::kSubnAdm) OnRequest(event, *received);
  } else if (const auto* sent = std::get_if<mad::MadSent>(&event.body)) {
    if (sent->mad.mgmt_class() == mad::MgmtClass::kSubnAdm) OnSent(event, *sent);
  } else if (const auto* change = std::get_if<mad::StateChanged>(&event.body)) {
    const fabric::PortRef port{event.node, static_cast<PortNumber>(change->number)};
    if (change->subject == mad::Subject::kSm) {
      terms_.erase(port);
    } else if (change->subject == mad::Subject::kSweep && terms_.contains(port)) {
      ForgetAbsentPorts(port, terms_[port]);
    }
  }
}

void GroupModel::OnRefusal(NodeId sender, const mad::MadSent& refused) {
  const auto found = terms_.find({sender, refused.port});
  if (found != terms_.end() && refused.mad.mgmt_class() == mad::MgmtClass::kSubnAdm) {
    found->second.is_unknown = true;
  }
}

void GroupModel::EndStep() {
  request_.reset();
  if (!told_of_end_.empty()) told_of_end_.clear();
}

void GroupModel::OnRequest(const mad::Event& event, const mad::MadReceived& received) {
  const mad::Mad& mad = received.mad;
  const fabric::PortRef port{event.node, received.port};
  if ((mad.method() != mad::Method::kSet && mad.method() != mad::Method::kDelete) ||
      !sms_.all().contains(port)) {
    return;
  }
  Term& term = terms_[port];
  term.is_unknown |= world_.paused(event.node) || mad.is_rmpp();
  ForgetAbsentPorts(port, term);
  request_ = received;
}

void GroupModel::OnSent(const mad::Event& event, const mad::MadSent& sent) {
  const fabric::PortRef port{event.node, sent.port};
  const auto found = terms_.find(port);
  if (found == terms_.end() || found->second.is_unknown) return;
  Term& term = found->second;
  const mad::Mad& mad = sent.mad;
  if (mad.method() == mad::Method::kReport) {
    if (term.reports.size() < sm::sa::Reporter::kWindow) term.reports.insert(mad.tid());
    if (mad.payload<mad::Notice>().Get(mad::kNotice.trap_number) == UMAD_SM_MGID_DESTROYED_TRAP) {
      told_of_end_.insert(sent.to.lid);
    }
  }
  if (!request_ || !mad.is_response() || mad.status() != UMAD_STATUS_SUCCESS) return;
  if (mad.attribute_id() == mad::InformInfo::kId) {
    OnSubscription(term, port);
  } else if (mad.attribute_id() == mad::McMemberRecord::kId) {
    const auto record = mad.payload<mad::McMemberRecord>();
    mad.method() == mad::Method::kDeleteResp ? OnLeft(event, term, record)
                                             : OnJoined(event, term, record);
  }
}

void GroupModel::OnJoined(const mad::Event& event, Term& term, const mad::McMemberRecord& granted) {
  const Guid guid = granted.Get(kMcMemberRecord.port_gid).guid;
  Group& group = term.groups[granted.Get(kMcMemberRecord.mgid)];
  group.mlid = granted.Get(kMcMemberRecord.mlid);
  group.p_key = granted.Get(kMcMemberRecord.p_key);
  uint8_t& state = group.join_states[guid];
  state |= request_->mad.payload<mad::McMemberRecord>().Get(kMcMemberRecord.join_state);
  join_states_.Judge(state == granted.Get(kMcMemberRecord.join_state), event,
                     "a member's join state is not the sum of its joins and leaves");
  const std::optional<fabric::PortRef> port = ActivePort(guid);
  if (!port) return;
  const bool holds_key = std::ranges::any_of(world_.fabric().port(*port).p_keys(), [&](PKey key) {
    return PartitionOf(key) == PartitionOf(group.p_key);
  });
  // The port's table may be another SM's work, or a forged one.
  join_partitions_.Judge(
      holds_key, event, "a port has joined a group outside its partitions",
      sms_.all().size() > 1 ||
          evidence_.excuses.Disturbed(port->node, mad::MgmtClass::kSubnDirected, Time()));
}

void GroupModel::OnLeft(const mad::Event& event, Term& term, const mad::McMemberRecord& left) {
  Group& group = term.groups[left.Get(kMcMemberRecord.mgid)];
  const Guid guid = left.Get(kMcMemberRecord.port_gid).guid;
  const bool had_full_member = group.has_full_member();
  uint8_t& state = group.join_states[guid];
  state &= ~request_->mad.payload<mad::McMemberRecord>().Get(kMcMemberRecord.join_state);
  join_states_.Judge(state == left.Get(kMcMemberRecord.join_state), event,
                     "a member's join state is not the sum of its joins and leaves");
  if (state == 0) group.join_states.erase(guid);
  if (!had_full_member || group.has_full_member()) return;
  group.join_states.clear();
  if (term.reports.size() == sm::sa::Reporter::kWindow ||
      PartitionOf(group.p_key) != PartitionOf(kDefaultPKey)) {
    return;
  }
  for (const auto& [subscriber, lid] : term.subscribers) {
    reports_ends_.Judge(told_of_end_.contains(lid), event,
                        "a group ends, and a subscriber to every notice is not told");
  }
}

void GroupModel::OnSubscription(Term& term, fabric::PortRef sm_port) {
  const sm::Subnet* subnet = sms_.all().at(sm_port)->subnet();
  const auto requester = subnet != nullptr ? subnet->FindLid(request_->from.lid) : std::nullopt;
  if (!requester) return;
  const Guid guid = subnet->port(*requester).guid;
  // With partitions, a subscriber may not see the SM's notices.
  if (AsksForEveryNotice(request_->mad.payload<mad::InformInfo>()) &&
      sms_.options(sm_port).partitions.size() == 1) {
    term.subscribers[guid] = request_->from.lid;
  } else {
    term.subscribers.erase(guid);
  }
}

// A port that leaves the subnet leaves its groups.
void GroupModel::ForgetAbsentPorts(fabric::PortRef sm_port, Term& term) const {
  const auto sm = sms_.all().find(sm_port);
  const sm::Subnet* subnet = sm != sms_.all().end() ? sm->second->subnet() : nullptr;
  const auto is_absent = [&](const auto& entry) {
    const auto port = subnet != nullptr ? subnet->FindPort(entry.first) : std::nullopt;
    return !port || !subnet->port(*port).known;
  };
  std::erase_if(term.subscribers, [&](const auto& entry) {
    return is_absent(entry) || subnet->FindLid(entry.second) != subnet->FindPort(entry.first);
  });
  for (auto& [mgid, group] : term.groups) {
    const bool had_full_member = group.has_full_member();
    std::erase_if(group.join_states, is_absent);
    if (had_full_member && !group.has_full_member()) group.join_states.clear();
  }
  std::erase_if(term.groups, [](const auto& entry) { return entry.second.join_states.empty(); });
}

std::optional<fabric::PortRef> GroupModel::ActivePort(Guid guid) const {
  for (const fabric::PortRef end : world_.fabric().topology().EndPorts()) {
    const fabric::Port& port = world_.fabric().port(end);
    if (port.guid == guid && end.port != 0 && port.state() == mad::PortState::kActive) return end;
  }
  return std::nullopt;
}

void GroupModel::JudgeConverged(fabric::PortRef master) {
  const auto term = terms_.find(master);
  if (term == terms_.end()) return;
  if (term->second.is_unknown) return reaches_members_.Excuse();
  for (const auto& [mgid, group] : term->second.groups) {
    const std::string missed = WhoIsNotReached(mgid, group);
    missed.empty() ? reaches_members_.Pass() : reaches_members_.Break(missed);
  }
}

std::string GroupModel::WhoIsNotReached(const Gid& mgid, const Group& group) const {
  std::map<fabric::PortRef, uint8_t> members;
  for (const auto& [guid, state] : group.join_states) {
    if (const std::optional<fabric::PortRef> port = ActivePort(guid)) members[*port] = state;
  }
  int senders = 0;
  for (const auto& [sender, ignored] : members) {
    if (++senders > kSendersTried) break;
    const fabric::MulticastReach reach =
        fabric::TraceMulticast(world_.fabric(), sender, group.mlid, group.p_key);
    const std::string from =
        absl::StrCat("a multicast from ", world_.names().PortName(sender), " to ", FormatGid(mgid));
    if (reach.loops) return from + " runs in a loop";
    std::set<fabric::PortRef> reached = {sender};
    for (const auto& arrival : reach.arrivals) reached.insert(arrival.port);
    for (const auto& [receiver, state] : members) {
      if ((state & kReceivingStates) == 0 || reached.contains(receiver)) continue;
      return absl::StrCat(from, " does not reach its member ", world_.names().PortName(receiver));
    }
  }
  return "";
}

}  // namespace weft::scenarios
