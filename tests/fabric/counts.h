// The size of a topology.
#pragma once

#include <algorithm>
#include <cstddef>

#include "fabric/topology/topology.h"

namespace weft::test {

inline size_t HostCount(const fabric::Topology& topology) {
  return std::ranges::count(topology.nodes(), mad::NodeType::kCa, &fabric::NodeSpec::type);
}

inline size_t CableCount(const fabric::Topology& topology) {
  size_t ends = 0;
  for (const fabric::NodeSpec& spec : topology.nodes()) {
    for (const fabric::PortSpec& end : spec.ports) ends += end.peer ? 1 : 0;
  }
  return ends / 2;
}

}  // namespace weft::test
