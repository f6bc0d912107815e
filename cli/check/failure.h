// The failures that `weft check` tries, and what the cabling alone says of each.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "fabric/topology/topology.h"

namespace weft::cli {

// What is lost at one moment.
struct Failure {
  std::vector<NodeId> nodes;
  std::vector<fabric::PortRef> cables;  // One end of each.
};

// Each of `names` is NODE or NODE:PORT. INVALID_ARGUMENT if there is no such node or cable.
absl::StatusOr<Failure> ParseFailure(const fabric::Topology& topology,
                                     absl::Span<const std::string> names);
std::vector<Failure> EachCable(const fabric::Topology& topology);
std::vector<Failure> EachSwitch(const fabric::Topology& topology);

// The nodes, and then both ends of each cable, as ParseFailure takes them.
std::vector<std::string> NamesOfLost(const fabric::Topology& topology,
                                     const fabric::NodeNames& names, const Failure& failure);

// The end ports that outlive a failure, in the order of Topology::EndPorts. The largest part is the
// one with the most hosts, and then with the most switches.
struct Survivors {
  std::vector<fabric::PortRef> all;
  std::vector<fabric::PortRef> cut_off;    // The hosts outside the largest part.
  std::optional<fabric::PortRef> sm_port;  // Its first host, or else its first switch.
};

Survivors SurvivorsOf(const fabric::Topology& topology, const Failure& failure);

}  // namespace weft::cli
