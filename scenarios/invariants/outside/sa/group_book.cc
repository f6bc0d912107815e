// How the groups change, and what the switches' tables must then hold. group_answers.cc has the
// rest.
#include "scenarios/invariants/outside/sa/group_book.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "fabric/multicast.h"

namespace weft::scenarios::reference {

using fabric::PortRef;
using mad::kMcMemberRecord;
using mad::McMemberRecord;

bool GroupBook::Group::has_full_member() const {
  constexpr uint8_t kFull = 1 | 8;
  return std::ranges::any_of(members,
                             [](const auto& entry) { return entry.second.join_state & kFull; });
}

void GroupBook::SetMlid(const Gid& mgid, Lid mlid) {
  Group& group = groups_.at(mgid);
  if (const auto old = by_mlid_.find(group.mlid()); old != by_mlid_.end()) {
    old->second.erase(mgid);
    if (old->second.empty()) by_mlid_.erase(old);
    if (IsMulticast(group.mlid())) lowest_maybe_free_ = std::min(lowest_maybe_free_, group.mlid());
  }
  group.record.Set(kMcMemberRecord.mlid, mlid);
  if (mlid != kPermissiveLid) by_mlid_[mlid].insert(mgid);
}

void GroupBook::Doubt(const Gid& mgid) {
  doubted_.insert(mgid);
  if (!groups_.contains(mgid)) return;
  SetMlid(mgid, kPermissiveLid);
  groups_.erase(mgid);
}

// A group with no members takes its definition, or ends if it has none.
void GroupBook::Tidy(const Gid& mgid) {
  Group& group = groups_.at(mgid);
  if (!group.members.empty()) return;
  if (group.definition) {
    group.record = McMemberRecord(*group.definition).Set(kMcMemberRecord.mlid, group.mlid());
    return;
  }
  SetMlid(mgid, kPermissiveLid);
  groups_.erase(mgid);
}

void GroupBook::Define(const SettledSubnet& subnet, bool are_mlids_known) {
  const Settings& settings = subnet.settings();
  for (auto& [mgid, group] : groups_) group.definition.reset();
  for (const PartitionOrders& partition : settings.partitions) {
    for (McMemberRecord record : partition.groups) {
      const Gid mgid = record.Get(kMcMemberRecord.mgid);
      if (doubted_.contains(mgid)) continue;
      if (!settings.has_qos && record.Get(kMcMemberRecord.sl) == partition.sl) {
        record.Set(kMcMemberRecord.sl, 0);
      }
      StateExactly(kMcMemberRecord, record, record.Get(kMcMemberRecord.mtu),
                   LoweredRate(*subnet.orders, record.Get(kMcMemberRecord.rate)),
                   settings.subnet_timeout);
      const auto [entry, is_new] = groups_.try_emplace(mgid, Group{record});
      if (!entry->second.definition) entry->second.definition = record;
      if (!is_new) continue;
      SetMlid(mgid, Lid(are_mlids_known ? kFirstMulticastLid.value() + groups_.size() - 1 : 0));
    }
  }
}

void GroupBook::OnSettled(const SettledSubnet& subnet, bool is_first, bool is_exact) {
  std::vector<Gid> mgids;
  mgids.reserve(groups_.size());
  for (const auto& [mgid, group] : groups_) mgids.push_back(mgid);
  for (const Gid& mgid : mgids) {
    if (is_exact) break;
    if (!groups_.at(mgid).members.empty()) {
      Doubt(mgid);
    } else if (!subnet.has_first_orders) {
      SetMlid(mgid, Lid());  // Options in between may have lacked it.
    }
  }
  Define(subnet, is_first && subnet.has_first_orders && doubted_.empty());
  for (const Gid& mgid : mgids) {
    if (!groups_.contains(mgid)) continue;
    Group& group = groups_.at(mgid);
    const bool was_alive = group.has_full_member();
    std::erase_if(group.members, [&](const auto& entry) {
      const std::optional<PortRef> port = subnet.FindGuid(entry.first);
      return !port || !subnet.IsMember(*port, group.p_key());
    });
    if (was_alive && !group.has_full_member()) group.members.clear();
    Tidy(mgid);
  }
  checks_all_ = true;
}

std::optional<GroupBook::News> GroupBook::Apply(const Question& question,
                                                const McMemberRecord& granted) {
  const Gid mgid = granted.Get(kMcMemberRecord.mgid);
  const Guid guid = granted.Get(kMcMemberRecord.port_gid).guid;
  const uint8_t bits = question.mad.payload<McMemberRecord>().Get(kMcMemberRecord.join_state);
  const auto [entry, is_new] = groups_.try_emplace(mgid, Group{granted, std::nullopt, bits});
  Group& group = entry->second;
  group.record.Set(kMcMemberRecord.port_gid, {})
      .Set(kMcMemberRecord.join_state, 0)
      .Set(kMcMemberRecord.proxy_join, false);
  if (is_new || group.mlid() == Lid()) SetMlid(mgid, granted.Get(kMcMemberRecord.mlid));
  unchecked_.insert(group.mlid());

  const bool was_alive = group.has_full_member();
  const bool is_proxy = question.subnet.port(question.asker).guid != guid;
  Member& member = group.members.try_emplace(guid, Member{0, is_proxy}).first->second;
  if (question.mad.method() == mad::Method::kSet) {
    member.join_state |= bits;
  } else {
    member.join_state &= ~bits;
    if (member.join_state == 0) group.members.erase(guid);
  }
  std::optional<News> news;
  if (group.has_full_member() != was_alive) {
    news = News{UMAD_SM_MGID_CREATED_TRAP, mgid, group.p_key()};
    if (was_alive) {
      news->trap = UMAD_SM_MGID_DESTROYED_TRAP;
      group.members.clear();
    }
  }
  Tidy(mgid);
  return news;
}

std::string GroupBook::CheckTables(const SettledSubnet& subnet) {
  const bool checks_all = std::exchange(checks_all_, false);
  std::set<Lid> mlids = std::exchange(unchecked_, {});
  if (!subnet.settings().has_multicast) return "";
  size_t room = SIZE_MAX;
  for (const PortRef end : subnet.part.end_ports) {
    if (end.port != 0) continue;
    room = std::min<size_t>(room, subnet.fabric().capabilities(end.node).multicast_entries);
    if (!checks_all) continue;
    for (const Lid mlid : subnet.fabric().MulticastLids(end.node)) mlids.insert(mlid);
  }
  for (const auto& [mlid, mgids] : by_mlid_) {
    if (!checks_all) break;
    if (IsMulticast(mlid)) mlids.insert(mlid);
  }
  for (const Lid mlid : mlids) {
    if (mlid.value() - size_t{kFirstMulticastLid.value()} >= room) break;
    if (std::string problem = CheckTree(subnet, mlid); !problem.empty()) return problem;
  }
  return "";
}

std::string GroupBook::CheckTree(const SettledSubnet& subnet, Lid mlid) const {
  constexpr uint8_t kReceiving = 1 | 2;
  // Each sender costs a walk of the tree, so only the first few are tried.
  constexpr size_t kSendersTried = 4;
  const auto mgids = by_mlid_.find(mlid);
  const bool may_be_shared = mgids == by_mlid_.end() ||
                             subnet.orders->consolidates_solicited_nodes ||
                             !subnet.has_first_orders;
  if (may_be_shared && !doubted_.empty()) return "";
  std::map<PortRef, const Group*> senders;
  std::set<PortRef> receivers;
  for (const Gid& mgid : mgids == by_mlid_.end() ? std::set<Gid>() : mgids->second) {
    for (const auto& [guid, member] : groups_.at(mgid).members) {
      const PortRef port = subnet.by_guid.at(guid);
      if (senders.size() < kSendersTried) senders[port] = &groups_.at(mgid);
      if ((member.join_state & kReceiving) != 0) receivers.insert(port);
    }
  }
  for (const PortRef end : subnet.part.end_ports) {
    if (!receivers.empty()) break;
    if (end.port != 0 || subnet.fabric().MulticastPorts(end.node, mlid).empty()) continue;
    return absl::StrFormat("%s forwards MLID %#x, which no member receives",
                           subnet.evidence.NameOf(end), mlid.value());
  }
  for (const auto& [sender, group] : senders) {
    // Two adapters on one cable need no tables.
    if (!subnet.node(subnet.port(sender).peer.value_or(sender)).is_switch()) continue;
    const std::string multicast = absl::StrFormat("a multicast from %s to MLID %#x",
                                                  subnet.evidence.NameOf(sender), mlid.value());
    const fabric::MulticastReach reach =
        fabric::TraceMulticast(subnet.fabric(), sender, mlid, group->p_key());
    if (reach.loops) return multicast + " runs in a loop";
    // It may also reach the receivers of other groups that share the MLID.
    std::set<PortRef> reached = {sender};
    for (const auto& arrival : reach.arrivals) {
      reached.insert(arrival.port);
      if (receivers.contains(arrival.port)) continue;
      return multicast + " reaches " + subnet.evidence.NameOf(arrival.port) +
             ", which is no receiver";
    }
    for (const auto& [guid, member] : group->members) {
      const PortRef port = subnet.by_guid.at(guid);
      if ((member.join_state & kReceiving) == 0 || reached.contains(port)) continue;
      return multicast + " does not reach its member " + subnet.evidence.NameOf(port);
    }
  }
  return "";
}

}  // namespace weft::scenarios::reference
