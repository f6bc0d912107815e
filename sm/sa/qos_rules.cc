#include "sm/sa/qos_rules.h"

#include <algorithm>
#include <string>

namespace weft::sm::sa {
namespace {

bool MeetsCriterion(const NumberSet& criterion, std::optional<uint64_t> value) {
  return criterion.empty() || (value && criterion.Contains(*value));
}

}  // namespace

QosRules::QosRules(const Options& options) {
  if (!options.qos.enabled) return;
  absl::flat_hash_map<std::string, uint16_t> numbers_by_name;
  for (const Partition& partition : options.partitions) {
    sl_by_partition_[partition.number] = partition.sl;
    numbers_by_name.emplace(partition.name, partition.number);
  }
  policy_ = options.qos.policy;
  if (policy_ == nullptr) return;
  for (const PortGroup& group : policy_->groups) {
    NumberSet& numbers = partitions_of_groups_.emplace_back(group.partitions);
    for (const std::string& name : group.partition_names) {
      const auto named = numbers_by_name.find(name);
      if (named != numbers_by_name.end()) numbers.Add(named->second, named->second);
    }
  }
}

uint8_t QosRules::SlOf(PKey key) const {
  const auto found = sl_by_partition_.find(PartitionOf(key));
  return found == sl_by_partition_.end() ? 0 : found->second;
}

const QosLevel* QosRules::LevelOf(const Subnet& subnet, const Partitions& partitions,
                                  const QosQuery& query) const {
  if (policy_ == nullptr) return nullptr;
  const auto is_in_any = [&](PortRef port, const std::vector<size_t>& groups) {
    return groups.empty() || std::ranges::any_of(groups, [&](size_t group) {
             return IsInGroup(subnet, partitions, port, group);
           });
  };
  for (const QosMatchRule& rule : policy_->rules) {
    if (MeetsCriterion(rule.service_ids, query.service_id) &&
        MeetsCriterion(rule.qos_classes, query.qos_class) &&
        MeetsCriterion(rule.partitions, query.partition) &&
        is_in_any(query.source, rule.source_groups) &&
        is_in_any(query.destination, rule.destination_groups)) {
      return &policy_->levels[rule.level];
    }
  }
  return &policy_->levels[policy_->default_level];
}

bool QosRules::IsInGroup(const Subnet& subnet, const Partitions& partitions, PortRef port,
                         size_t group) const {
  const PortGroup& members = policy_->groups[group];
  const Node& node = subnet.node(port.node);
  const Guid guid = subnet.port(port).guid;
  const auto is_groups_key = [&](PKey key) {
    return partitions_of_groups_[group].Contains(PartitionOf(key));
  };
  // All the ports of a switch go by the GUID of its port 0, so a name of any stands for that one.
  const auto named = members.port_names.lower_bound({node.description, port.port});
  const bool is_named = named != members.port_names.end() && named->first == node.description &&
                        (node.is_switch() || named->second == port.port);
  return is_named || members.guids.Contains(guid.value()) ||
         members.node_types.contains(node.info.Get(mad::kNodeInfo.node_type)) ||
         (members.has_sm_port && port == subnet.sm_port()) ||
         std::ranges::any_of(partitions.KeysOf(guid), is_groups_key);
}

}  // namespace weft::sm::sa
