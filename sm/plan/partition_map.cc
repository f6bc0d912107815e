#include "sm/plan/partition_map.h"

#include <algorithm>

namespace weft::sm {
namespace {

bool WildcardIncludes(Partition::Ports ports, const Subnet& subnet, PortRef ref) {
  const mad::NodeType type = subnet.node(ref.node).info.Get(mad::kNodeInfo.node_type);
  switch (ports) {
    case Partition::Ports::kAllCas:
      return type == mad::NodeType::kCa;
    case Partition::Ports::kAllSwitches:
      return type == mad::NodeType::kSwitch;
    case Partition::Ports::kAllRouters:
      return type == mad::NodeType::kRouter;
    case Partition::Ports::kSelf:
      return ref == subnet.sm_port();
    default:
      return ports == Partition::Ports::kAll;
  }
}

bool AdmitsAllInFull(const Partition& partition) {
  const auto is_full = [](const Partition::Member& member) {
    return member.membership == Membership::kFull;
  };
  return std::ranges::all_of(partition.members, is_full) &&
         std::ranges::count(partition.members, Partition::Ports::kAll, &Partition::Member::ports) >
             0;
}

}  // namespace

PartitionMap::PartitionMap(const Options& options)
    : options_(options),
      is_open_(options.partitions.size() == 1 && AdmitsAllInFull(options.partitions.front())) {
  for (const Partition& partition : options.partitions) {
    Index& index = indices_.emplace_back();
    for (size_t position = 0; position < partition.members.size(); ++position) {
      const Partition::Member& member = partition.members[position];
      if (member.ports == Partition::Ports::kOne) {
        index.named[member.guid] = position;
      } else {
        index.wildcards.push_back(position);
      }
    }
  }
}

std::optional<Partition::Member> PartitionMap::FindMember(size_t partition, const Subnet& subnet,
                                                          PortRef ref) const {
  const std::vector<Partition::Member>& members = options_.partitions[partition].members;
  const Index& index = indices_[partition];
  std::optional<size_t> last;
  if (const auto named = index.named.find(subnet.port(ref).guid); named != index.named.end()) {
    last = named->second;
  }
  for (const size_t position : index.wildcards) {
    if (position > last && WildcardIncludes(members[position].ports, subnet, ref)) last = position;
  }
  return last ? std::optional(members[*last]) : std::nullopt;
}

std::vector<PKey> PartitionMap::KeysOf(const Subnet& subnet, PortRef end_port) const {
  std::vector<PKey> keys;
  for (size_t i = 0; i < indices_.size(); ++i) {
    const PKey limited(options_.partitions[i].number);
    std::optional<Partition::Member> member = FindMember(i, subnet, end_port);
    if (limited.value() == kDefaultPartition) {
      if (!member) member = Partition::Member();
      if (end_port == subnet.sm_port() && member->membership == Membership::kLimited) {
        member->membership = Membership::kFull;
      }
    }
    if (!member) continue;
    keys.insert(member->takes_index0 ? keys.begin() : keys.end(),
                member->membership == Membership::kLimited ? limited : AsFullMember(limited));
    if (member->membership == Membership::kBoth && options_.allow_both_p_keys) {
      keys.push_back(limited);
    }
  }
  return keys;
}

std::vector<PKey> LayOutKeys(absl::Span<const PKey> current, absl::Span<const PKey> wanted,
                             size_t capacity, bool first_is_fixed) {
  std::vector<PKey> table(std::min(capacity, std::max(current.size(), wanted.size())));
  std::vector<PKey> waiting(wanted.begin(), wanted.end());
  if (waiting.size() > capacity) waiting.resize(capacity);
  if (first_is_fixed && !waiting.empty()) {
    table.front() = waiting.front();
    waiting.erase(waiting.begin());
  }
  // Puts each waiting key at the first free index that `fits` it.
  const auto place = [&](auto fits) {
    std::vector<PKey> unplaced;
    for (const PKey key : waiting) {
      size_t index = 0;
      while (index < table.size() &&
             (table[index] != PKey() ||
              !fits(key, index < current.size() ? current[index] : PKey()))) {
        ++index;
      }
      (index < table.size() ? table[index] : unplaced.emplace_back()) = key;
    }
    waiting = std::move(unplaced);
  };
  place([](PKey key, PKey held) { return key == held; });
  place([](PKey key, PKey held) { return PartitionOf(key) == PartitionOf(held); });
  // A QP of a partition that is gone should not find itself in another.
  place([](PKey, PKey held) { return PartitionOf(held) == 0; });
  place([](PKey, PKey) { return true; });
  while (!table.empty() && table.back() == PKey()) table.pop_back();
  return table;
}

}  // namespace weft::sm
