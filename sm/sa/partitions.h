// Which partitions each end port is in. It goes by GUID, so it also knows of a port that has left.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "mad/ids.h"

namespace weft::sm::sa {

class Partitions {
 public:
  // A port that is never named here is a full member of the default partition, and of no other.
  void Assign(Guid port, std::vector<PKey> keys) { keys_[port] = std::move(keys); }

  // Whether `port` is a member, full or limited, of the partition of `key`.
  bool Includes(Guid port, PKey key) const;

  // Whether the two can talk in the partition of `key`.
  bool CanTalk(Guid a, Guid b, PKey key) const;

  // The first of the keys of `a` with which it can talk to `b`.
  std::optional<PKey> CommonKey(Guid a, Guid b) const;

  // Whether the SA may tell `viewer` of `port`.
  bool CanSee(Guid viewer, Guid port) const { return viewer == port || CommonKey(viewer, port); }

  // In the order of the port's table. They are valid until the next Assign.
  absl::Span<const PKey> KeysOf(Guid port) const;

 private:
  absl::flat_hash_map<Guid, std::vector<PKey>> keys_;
};

}  // namespace weft::sm::sa
