// A QoS policy: which service level and which limits a path gets, by its two ends and by what its
// query names. It is plain data; the SA applies it to the subnet in sm/sa/qos_rules.h.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "mad/ids.h"
#include "mad/wire/smp_attributes.h"

namespace weft::sm {

// A set of numbers that is kept as ranges, so its size does not depend on how wide they are.
class NumberSet {
 public:
  // REQUIRES: first <= last.
  void Add(uint64_t first, uint64_t last);

  bool Contains(uint64_t number) const;
  bool empty() const { return last_by_first_.empty(); }

 private:
  std::map<uint64_t, uint64_t> last_by_first_;  // No two ranges overlap.
};

// An end port is in the group if any one of these names it.
struct PortGroup {
  NumberSet guids;
  NumberSet partitions;  // By number: the low 15 bits of a P_Key.
  std::set<std::string> partition_names;
  std::set<std::pair<std::string, PortNumber>> port_names;  // A node's description and a port.
  std::set<mad::NodeType> node_types;
  bool has_sm_port = false;
};

struct QosLevel {
  uint8_t sl = 0;
  // These three are in the codes of a PathRecord.
  std::optional<uint8_t> mtu_limit;
  std::optional<uint8_t> rate_limit;
  std::optional<uint8_t> packet_life;
  NumberSet partitions;  // Unless it is empty, a path must be in one of them.
};

// A query matches if it meets every criterion that is not empty. It cannot meet one for a field
// that its component mask leaves out.
struct QosMatchRule {
  std::vector<size_t> source_groups;  // Indices into QosPolicy::groups.
  std::vector<size_t> destination_groups;
  NumberSet qos_classes;
  NumberSet service_ids;
  NumberSet partitions;

  size_t level = 0;  // An index into QosPolicy::levels.
};

struct QosPolicy {
  std::vector<PortGroup> groups;
  std::vector<QosLevel> levels;
  std::vector<QosMatchRule> rules;  // The first that matches counts.
  size_t default_level = 0;         // For a query that matches no rule.
};

}  // namespace weft::sm
