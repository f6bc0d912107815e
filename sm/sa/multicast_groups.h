// The multicast groups and their members. Requests are judged elsewhere, before they get here.
#pragma once

#include <infiniband/umad_sa_mcm.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "mad/wire/sa_records.h"
#include "sm/plan/multicast_trees.h"

namespace weft::sm::sa {

// Whether a join state keeps a group alive.
bool HasFullMembership(uint8_t join_state);

struct MulticastGroup {
  struct Member {
    uint8_t join_state = 0;
    bool is_proxy = false;  // Another port joined it.
  };

  Gid mgid() const { return record.Get(mad::kMcMemberRecord.mgid); }
  Lid mlid() const { return record.Get(mad::kMcMemberRecord.mlid); }
  PKey p_key() const { return record.Get(mad::kMcMemberRecord.p_key); }

  mad::McMemberRecord record;  // With no port GID, join state or proxy bit.
  // What the partitions file says of a well-known group, which outlives its members. It differs
  // from `record` only while members remain that joined under an earlier file.
  std::optional<mad::McMemberRecord> definition;
  // The join state that its creator asked for. A query that may not see members matches this.
  uint8_t first_join_state = UMAD_SA_MCM_JOIN_STATE_FULL_MEMBER;
  std::map<Guid, Member> members;
  size_t full_members = 0;
};

class MulticastGroups {
 public:
  // Told of trap 66 when a group gains its first full member, and of trap 67 when it loses its
  // last. It must not call back.
  using Observer = absl::AnyInvocable<void(uint16_t trap_number, const MulticastGroup& group)>;

  explicit MulticastGroups(Observer observer);

  // Makes these the well-known groups; new ones get their MLIDs in order. A group that has members
  // keeps its parameters, or its life if it is no longer among them, until those members have left.
  void Define(absl::Span<const mad::McMemberRecord> well_known);

  const std::map<Gid, MulticastGroup>& all() const { return groups_; }
  const MulticastGroup* Find(const Gid& mgid) const;

  // Every group, as routing sees it.
  std::vector<GroupMembers> Members() const;
  // The groups of each MLID in which a join state has changed since the last call. An MLID that is
  // free again is listed with no members.
  std::vector<GroupMembers> TakeChanged();
  // Changes whenever a port's join state does.
  uint64_t revision() const { return revision_; }

  // The lowest free one of the first `count` MLIDs.
  std::optional<Lid> FindFreeMlid(size_t count) const;
  // Whether `mlid` is among the first `count` MLIDs, and no group has it.
  bool IsFree(Lid mlid, size_t count) const;

  // Adds a group with a new MGID and the MLID in `record`, which other groups may have too.
  // REQUIRES: a full member joins it next, with `join_state`.
  const MulticastGroup& Create(const mad::McMemberRecord& record, uint8_t join_state);

  // These two add and take bits of a port's join state in a group that exists, and return what it
  // then is. When the last full member leaves, all others go too, and so does the group unless it
  // is well known.
  MulticastGroup::Member Join(const Gid& mgid, Guid port, MulticastGroup::Member added);
  MulticastGroup::Member Leave(const Gid& mgid, Guid port, uint8_t join_state);

  // Takes each member for which `must_leave` holds out of its group, as its own leave would.
  void Evict(absl::FunctionRef<bool(const MulticastGroup& group, Guid port)> must_leave);
  void LeaveAll(Guid port);

 private:
  void Reset(MulticastGroup& group);
  void NoteChange(const MulticastGroup& group);

  Observer observer_;
  std::map<Gid, MulticastGroup> groups_;
  std::vector<uint32_t> groups_by_mlid_;  // How many have each MLID, from kFirstMulticastLid on.
  std::map<Lid, Gid> changed_;            // By MLID, the last of its groups that has changed.
  uint64_t revision_ = 0;
};

}  // namespace weft::sm::sa
