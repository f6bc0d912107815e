#include "sm/sa/multicast_groups.h"

#include <infiniband/umad_sa_mcm.h>

#include <algorithm>

#include "sm/sa/selector.h"

namespace weft::sm::sa {

bool HasFullMembership(uint8_t join_state) {
  return (join_state &
          (UMAD_SA_MCM_JOIN_STATE_FULL_MEMBER | UMAD_SA_MCM_JOIN_STATE_SEND_ONLY_FULL_MEMBER)) != 0;
}

MulticastGroups::MulticastGroups(absl::Span<const mad::McMemberRecord> well_known,
                                 uint8_t packet_lifetime, Observer observer)
    : observer_(std::move(observer)),
      mlid_is_taken_(kPermissiveLid.value() - kFirstMulticastLid.value()) {
  using mad::kMcMemberRecord;
  for (mad::McMemberRecord record : well_known) {
    const Gid mgid = record.Get(kMcMemberRecord.mgid);
    SetExactly(kMcMemberRecord, record, record.Get(kMcMemberRecord.mtu),
               record.Get(kMcMemberRecord.rate), packet_lifetime);
    if (Find(mgid) == nullptr && Create(record, SIZE_MAX) != nullptr) {
      groups_.at(mgid).is_well_known = true;
    }
  }
}

std::vector<GroupMembers> MulticastGroups::Members() const {
  constexpr uint8_t kReceivingStates =
      UMAD_SA_MCM_JOIN_STATE_FULL_MEMBER | UMAD_SA_MCM_JOIN_STATE_NON_MEMBER;
  std::vector<GroupMembers> all;
  all.reserve(groups_.size());
  for (const auto& [mgid, group] : groups_) {
    all.push_back({group.record.Get(mad::kMcMemberRecord.mlid)});
    for (const auto& [port, member] : group.members) {
      all.back().members.push_back({port, (member.join_state & kReceivingStates) != 0});
    }
  }
  return all;
}

const MulticastGroup* MulticastGroups::Find(const Gid& mgid) const {
  const auto found = groups_.find(mgid);
  return found == groups_.end() ? nullptr : &found->second;
}

const MulticastGroup* MulticastGroups::Create(mad::McMemberRecord record, size_t mlid_count) {
  const size_t index =
      std::find(mlid_is_taken_.begin(), mlid_is_taken_.end(), false) - mlid_is_taken_.begin();
  if (index >= std::min(mlid_count, mlid_is_taken_.size())) return nullptr;
  mlid_is_taken_[index] = true;
  record.Set(mad::kMcMemberRecord.mlid, Lid(kFirstMulticastLid.value() + index));
  MulticastGroup& group = groups_[record.Get(mad::kMcMemberRecord.mgid)];
  group.record = record;
  return &group;
}

MulticastGroup::Member MulticastGroups::Join(const Gid& mgid, Guid port,
                                             MulticastGroup::Member added) {
  MulticastGroup& group = groups_.at(mgid);
  MulticastGroup::Member& member =
      group.members.try_emplace(port, MulticastGroup::Member{0, added.is_proxy}).first->second;
  const bool becomes_full =
      !HasFullMembership(member.join_state) && HasFullMembership(added.join_state);
  if ((added.join_state & ~member.join_state) != 0) ++revision_;
  member.join_state |= added.join_state;
  if (becomes_full && ++group.full_members == 1) observer_(UMAD_SM_MGID_CREATED_TRAP, group);
  return member;
}

MulticastGroup::Member MulticastGroups::Leave(const Gid& mgid, Guid port, uint8_t join_state) {
  MulticastGroup& group = groups_.at(mgid);
  MulticastGroup::Member& member = group.members.at(port);
  const bool was_full = HasFullMembership(member.join_state);
  member.join_state &= ~join_state;
  ++revision_;
  const MulticastGroup::Member left = member;
  if (left.join_state == 0) group.members.erase(port);
  if (!was_full || HasFullMembership(left.join_state) || --group.full_members > 0) return left;

  observer_(UMAD_SM_MGID_DESTROYED_TRAP, group);
  group.members.clear();
  if (!group.is_well_known) {
    const Lid mlid = group.record.Get(mad::kMcMemberRecord.mlid);
    mlid_is_taken_[mlid.value() - kFirstMulticastLid.value()] = false;
    groups_.erase(mgid);
  }
  return left;
}

void MulticastGroups::LeaveAll(Guid port) {
  std::vector<Gid> joined;
  for (const auto& [mgid, group] : groups_) {
    if (group.members.contains(port)) joined.push_back(mgid);
  }
  for (const Gid& mgid : joined) Leave(mgid, port, UINT8_MAX);
}

}  // namespace weft::sm::sa
