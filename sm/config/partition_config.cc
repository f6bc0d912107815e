#include "sm/config/partition_config.h"

#include <infiniband/umad_sa_mcm.h>
#include <infiniband/verbs.h>

namespace weft::sm {

mad::McMemberRecord IpoibBroadcastGroup(uint16_t partition) {
  using mad::kMcMemberRecord;
  const PKey key = AsFullMember(PKey(partition));
  return mad::McMemberRecord()
      .Set(kMcMemberRecord.mgid,
           {0xff12'401b'0000'0000 | uint64_t{key.value()} << 16, Guid(0xffff'ffff)})
      .Set(kMcMemberRecord.q_key, QKey(0x0b1b))
      .Set(kMcMemberRecord.p_key, key)
      .Set(kMcMemberRecord.scope, UMAD_SA_MCM_ADDR_SCOPE_LINK_LOCAL)
      .Set(kMcMemberRecord.mtu_selector, UMAD_SA_SELECTOR_EXACTLY)
      .Set(kMcMemberRecord.mtu, IBV_MTU_2048)
      .Set(kMcMemberRecord.rate_selector, UMAD_SA_SELECTOR_EXACTLY)
      .Set(kMcMemberRecord.rate, IBV_RATE_10_GBPS);
}

std::vector<Partition> DefaultPartitions() {
  return {{.name = "Default",
           .number = kDefaultPartition,
           .members = {{Partition::Ports::kAll, Membership::kFull}},
           .groups = {IpoibBroadcastGroup(kDefaultPartition)}}};
}

std::vector<mad::McMemberRecord> WellKnownGroups(absl::Span<const Partition> partitions) {
  std::vector<mad::McMemberRecord> groups;
  for (const Partition& partition : partitions) {
    groups.insert(groups.end(), partition.groups.begin(), partition.groups.end());
  }
  return groups;
}

}  // namespace weft::sm
