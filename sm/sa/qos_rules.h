// What the administrator's QoS settings make of a path: its partition's SL, and its level in the
// QoS policy. Both count only if QoS is enabled, as in OpenSM.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "sm/config/options.h"
#include "sm/config/qos_policy.h"
#include "sm/sa/partitions.h"
#include "sm/subnet.h"

namespace weft::sm::sa {

// What a policy's rules can match. A field is empty if the component mask leaves it out.
struct QosQuery {
  PortRef source;
  PortRef destination;
  std::optional<uint64_t> service_id;
  std::optional<uint64_t> qos_class;
  std::optional<uint64_t> partition;
};

class QosRules {
 public:
  // It keeps no reference to `options`.
  explicit QosRules(const Options& options);

  // 0 unless the partition of `key` has an SL of its own.
  uint8_t SlOf(PKey key) const;

  // Null if there is no policy. The result lives as long as these rules.
  const QosLevel* LevelOf(const Subnet& subnet, const Partitions& partitions,
                          const QosQuery& query) const;

 private:
  bool IsInGroup(const Subnet& subnet, const Partitions& partitions, PortRef port,
                 size_t group) const;

  std::shared_ptr<const QosPolicy> policy_;
  absl::flat_hash_map<uint16_t, uint8_t> sl_by_partition_;
  // For each of the policy's groups, the partitions that it gives by number or by name.
  std::vector<NumberSet> partitions_of_groups_;
};

}  // namespace weft::sm::sa
