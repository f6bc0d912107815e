// The partitions that an administrator asks for, and the keys and groups that follow from them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "mad/ids.h"
#include "mad/wire/sa_records.h"

namespace weft::sm {

inline constexpr uint16_t kDefaultPartition = PartitionOf(kDefaultPKey);

enum class Membership : uint8_t { kLimited, kFull, kBoth };

struct Partition {
  enum class Ports : uint8_t { kOne, kAll, kAllCas, kAllSwitches, kAllRouters, kSelf };

  struct Member {
    Ports ports = Ports::kAll;
    Membership membership = Membership::kLimited;
    Guid guid;                  // Of the port, for kOne.
    bool takes_index0 = false;  // The partition's key comes first in the port's table.
  };

  std::string name;
  uint16_t number = 0;                      // The low 15 bits of its P_Key; never 0.
  std::vector<Member> members;              // Of those that name a port, the last one counts.
  std::vector<mad::McMemberRecord> groups;  // With no MLID or packet lifetime.
  uint8_t sl = 0;                           // Of the paths in it, if QoS is enabled.
};

// The IPv4 broadcast group of a partition, with OpenSM's defaults, which hosts rely on.
mad::McMemberRecord IpoibBroadcastGroup(uint16_t partition);

// What holds without a partitions file: "Default=0x7fff,ipoib: ALL=full;".
std::vector<Partition> DefaultPartitions();

// The multicast groups that exist before anyone joins, in the order of their MLIDs.
std::vector<mad::McMemberRecord> WellKnownGroups(absl::Span<const Partition> partitions);

}  // namespace weft::sm
