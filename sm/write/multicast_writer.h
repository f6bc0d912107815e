// Brings the switches' multicast tables in line with the groups.
#pragma once

#include <cstdint>
#include <memory>

#include "absl/types/span.h"
#include "sm/plan/multicast_trees.h"
#include "sm/smp/smp_window.h"
#include "sm/smp/sweep_context.h"

namespace weft::sm {

inline constexpr uint32_t kMlidsPerMulticastBlock = 32;
inline constexpr uint32_t kPortsPerMulticastMask = 16;

// The attribute modifier of the block with that number, for the ports from 16 x `position` on.
constexpr uint32_t MulticastModifier(uint32_t position, uint32_t block) {
  return position << 28 | block;
}

// Writes the blocks, up to the highest MLID of `groups`, that Node::multicast_table lacks or holds
// otherwise, and updates it. Ports leave all masks before any enters one, so that an old tree and a
// new one never close a loop. A block that fails is a fault, and is written by the next such job.
// What else a switch may hold is cut off by its top, or emptied if it has none.
std::unique_ptr<Job> MakeMulticastWriter(const SweepContext& context,
                                         absl::Span<const GroupMembers> groups);

// The same for the MLIDs of `changed` alone, at a cost that does not depend on the other groups.
// REQUIRES: Subnet::are_groups_written, and `changed` holds all groups of each MLID whose members
// have changed since.
std::unique_ptr<Job> MakeMulticastUpdater(const SweepContext& context,
                                          absl::Span<const GroupMembers> changed);

}  // namespace weft::sm
