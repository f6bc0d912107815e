// The multicast groups and their members. Requests are judged elsewhere, before they get here.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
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

  mad::McMemberRecord record;  // With no port GID, join state or proxy bit.
  bool is_well_known = false;  // Its definition outlives its members.
  std::map<Guid, Member> members;
  size_t full_members = 0;
};

class MulticastGroups {
 public:
  // Told of trap 66 when a group gains its first full member, and of trap 67 when it loses its
  // last. It must not call back.
  using Observer = absl::AnyInvocable<void(uint16_t trap_number, const MulticastGroup& group)>;

  // Begins with the `well_known` groups, which get their MLIDs in order, and `packet_lifetime`.
  MulticastGroups(absl::Span<const mad::McMemberRecord> well_known, uint8_t packet_lifetime,
                  Observer observer);

  const std::map<Gid, MulticastGroup>& all() const { return groups_; }
  const MulticastGroup* Find(const Gid& mgid) const;

  // Every group, as routing sees it.
  std::vector<GroupMembers> Members() const;
  // Changes whenever a port's join state does.
  uint64_t revision() const { return revision_; }

  // Defines a group with a new MGID, under the lowest free one of the first `mlid_count` MLIDs;
  // null if there is none. A full member must join it next.
  const MulticastGroup* Create(mad::McMemberRecord record, size_t mlid_count);

  // These two add and take bits of a port's join state in a group that exists, and return what it
  // then is. When the last full member leaves, all others go too, and so does the group unless it
  // is well known.
  MulticastGroup::Member Join(const Gid& mgid, Guid port, MulticastGroup::Member added);
  MulticastGroup::Member Leave(const Gid& mgid, Guid port, uint8_t join_state);

  void LeaveAll(Guid port);

 private:
  Observer observer_;
  std::map<Gid, MulticastGroup> groups_;
  std::vector<bool> mlid_is_taken_;  // From kFirstMulticastLid.
  uint64_t revision_ = 0;
};

}  // namespace weft::sm::sa
