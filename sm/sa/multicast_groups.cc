#include "sm/sa/multicast_groups.h"

#include <algorithm>

namespace weft::sm::sa {
namespace {

size_t IndexOfMlid(Lid mlid) { return mlid.value() - kFirstMulticastLid.value(); }

GroupMembers MembersOf(const MulticastGroup& group) {
  constexpr uint8_t kReceivingStates =
      UMAD_SA_MCM_JOIN_STATE_FULL_MEMBER | UMAD_SA_MCM_JOIN_STATE_NON_MEMBER;
  GroupMembers listed{.mlid = group.mlid(), .sl = group.record.Get(mad::kMcMemberRecord.sl)};
  for (const auto& [port, member] : group.members) {
    listed.members.push_back({port, (member.join_state & kReceivingStates) != 0});
  }
  return listed;
}

}  // namespace

bool HasFullMembership(uint8_t join_state) {
  return (join_state &
          (UMAD_SA_MCM_JOIN_STATE_FULL_MEMBER | UMAD_SA_MCM_JOIN_STATE_SEND_ONLY_FULL_MEMBER)) != 0;
}

MulticastGroups::MulticastGroups(Observer observer)
    : observer_(std::move(observer)), groups_by_mlid_(IndexOfMlid(kPermissiveLid)) {}

void MulticastGroups::Define(absl::Span<const mad::McMemberRecord> well_known) {
  using mad::kMcMemberRecord;
  for (auto& [mgid, group] : groups_) group.definition.reset();
  for (mad::McMemberRecord record : well_known) {
    const Gid mgid = record.Get(kMcMemberRecord.mgid);
    const MulticastGroup* old = Find(mgid);
    const std::optional<Lid> mlid = old != nullptr ? old->mlid() : FindFreeMlid(SIZE_MAX);
    if (!mlid || (old != nullptr && old->definition)) continue;
    record.Set(kMcMemberRecord.mlid, *mlid);
    if (old == nullptr) Create(record, UMAD_SA_MCM_JOIN_STATE_FULL_MEMBER);
    groups_.at(mgid).definition = record;
  }
  for (auto next = groups_.begin(); next != groups_.end();) {
    MulticastGroup& group = (next++)->second;
    if (group.members.empty()) Reset(group);
  }
}

std::vector<GroupMembers> MulticastGroups::Members() const {
  std::vector<GroupMembers> all;
  all.reserve(groups_.size());
  for (const auto& [mgid, group] : groups_) all.push_back(MembersOf(group));
  return all;
}

std::vector<GroupMembers> MulticastGroups::TakeChanged() {
  std::vector<GroupMembers> changed;
  for (const auto& [mlid, mgid] : std::exchange(changed_, {})) {
    const uint32_t holders = groups_by_mlid_[IndexOfMlid(mlid)];
    const MulticastGroup* last = Find(mgid);
    if (holders == 0) {
      changed.push_back({.mlid = mlid});
    } else if (holders == 1 && last != nullptr && last->mlid() == mlid) {
      changed.push_back(MembersOf(*last));
    } else {
      for (const auto& [other, group] : groups_) {
        if (group.mlid() == mlid) changed.push_back(MembersOf(group));
      }
    }
  }
  return changed;
}

void MulticastGroups::NoteChange(const MulticastGroup& group) {
  ++revision_;
  changed_[group.mlid()] = group.mgid();
}

const MulticastGroup* MulticastGroups::Find(const Gid& mgid) const {
  const auto found = groups_.find(mgid);
  return found == groups_.end() ? nullptr : &found->second;
}

std::optional<Lid> MulticastGroups::FindFreeMlid(size_t count) const {
  const size_t index = std::ranges::find(groups_by_mlid_, 0U) - groups_by_mlid_.begin();
  if (index >= std::min(count, groups_by_mlid_.size())) return std::nullopt;
  return Lid(kFirstMulticastLid.value() + index);
}

bool MulticastGroups::IsFree(Lid mlid, size_t count) const {
  return IsMulticast(mlid) && IndexOfMlid(mlid) < count && groups_by_mlid_[IndexOfMlid(mlid)] == 0;
}

const MulticastGroup& MulticastGroups::Create(const mad::McMemberRecord& record,
                                              uint8_t join_state) {
  MulticastGroup& group = groups_[record.Get(mad::kMcMemberRecord.mgid)];
  group.record = record;
  group.first_join_state = join_state;
  ++groups_by_mlid_[IndexOfMlid(group.mlid())];
  return group;
}

MulticastGroup::Member MulticastGroups::Join(const Gid& mgid, Guid port,
                                             MulticastGroup::Member added) {
  MulticastGroup& group = groups_.at(mgid);
  MulticastGroup::Member& member =
      group.members.try_emplace(port, MulticastGroup::Member{0, added.is_proxy}).first->second;
  const bool becomes_full =
      !HasFullMembership(member.join_state) && HasFullMembership(added.join_state);
  if ((added.join_state & ~member.join_state) != 0) NoteChange(group);
  member.join_state |= added.join_state;
  if (becomes_full && ++group.full_members == 1) observer_(UMAD_SM_MGID_CREATED_TRAP, group);
  return member;
}

MulticastGroup::Member MulticastGroups::Leave(const Gid& mgid, Guid port, uint8_t join_state) {
  MulticastGroup& group = groups_.at(mgid);
  MulticastGroup::Member& member = group.members.at(port);
  const bool was_full = HasFullMembership(member.join_state);
  member.join_state &= ~join_state;
  NoteChange(group);
  const MulticastGroup::Member left = member;
  if (left.join_state == 0) group.members.erase(port);
  if (!was_full || HasFullMembership(left.join_state) || --group.full_members > 0) {
    if (group.members.empty()) Reset(group);
    return left;
  }

  observer_(UMAD_SM_MGID_DESTROYED_TRAP, group);
  group.members.clear();
  Reset(group);
  return {0, left.is_proxy};
}

// A group with no members takes its present definition, and ends if it has none.
void MulticastGroups::Reset(MulticastGroup& group) {
  if (group.definition) {
    group.record = *group.definition;
    return;
  }
  --groups_by_mlid_[IndexOfMlid(group.mlid())];
  groups_.erase(group.mgid());
}

void MulticastGroups::Evict(absl::FunctionRef<bool(const MulticastGroup&, Guid)> must_leave) {
  std::vector<std::pair<Gid, Guid>> evicted;
  for (const auto& [mgid, group] : groups_) {
    for (const auto& [port, member] : group.members) {
      if (must_leave(group, port)) evicted.emplace_back(mgid, port);
    }
  }
  for (const auto& [mgid, port] : evicted) {
    // The last full member takes the others with it.
    const MulticastGroup* group = Find(mgid);
    if (group != nullptr && group->members.contains(port)) Leave(mgid, port, UINT8_MAX);
  }
}

void MulticastGroups::LeaveAll(Guid port) {
  std::vector<Gid> joined;
  for (const auto& [mgid, group] : groups_) {
    if (group.members.contains(port)) joined.push_back(mgid);
  }
  for (const Gid& mgid : joined) Leave(mgid, port, UINT8_MAX);
}

}  // namespace weft::sm::sa
