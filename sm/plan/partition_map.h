// Which P_Keys each end port should hold.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "sm/config/options.h"
#include "sm/subnet.h"

namespace weft::sm {

class PartitionMap {
 public:
  // `options` must outlive it, and their partitions must not change meanwhile.
  explicit PartitionMap(const Options& options);

  // Whether all ports are full members of the default partition, and there is no other.
  bool is_open() const { return is_open_; }

  // The key for index 0 comes first. Every port is at least a limited member of the default
  // partition, and the SM's own a full one, or it could not reach the SA.
  std::vector<PKey> KeysOf(const Subnet& subnet, PortRef end_port) const;

 private:
  // Positions in one partition's members.
  struct Index {
    absl::flat_hash_map<Guid, size_t> named;
    std::vector<size_t> wildcards;
  };

  // The last mention of a port in a partition, if there is one.
  std::optional<Partition::Member> FindMember(size_t partition, const Subnet& subnet,
                                              PortRef ref) const;

  const Options& options_;
  std::vector<Index> indices_;
  bool is_open_ = false;
};

// A table of `capacity` entries that holds `wanted`, less its trailing zeros. A partition that is
// in `current` keeps its index, since QPs refer to it by that; unless `first_is_fixed` moves the
// first of `wanted` to index 0. Keys for which there is no room are left out.
std::vector<PKey> LayOutKeys(absl::Span<const PKey> current, absl::Span<const PKey> wanted,
                             size_t capacity, bool first_is_fixed);

}  // namespace weft::sm
