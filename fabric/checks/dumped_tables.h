// Joins a dump of forwarding tables to the topology that it was taken from.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "fabric/checks/route_check.h"
#include "fabric/topology/forwarding_tables.h"
#include "fabric/topology/topology.h"
#include "mad/support/text_file.h"

namespace weft::fabric {

// Ports that have no LID in `topology` get the one that the dump names for them. `warnings` gets a
// line for each sign that the two files do not belong together. INVALID_ARGUMENT if the dump cannot
// be read, has a switch that `topology` lacks, or if neither has any host's LID.
absl::StatusOr<ForwardingTables> LoadDumpedTables(const TextFile& file, Topology& topology,
                                                  std::vector<std::string>& warnings);

// `warnings` gets a line if a switch has no table. INVALID_ARGUMENT if the dump cannot be read, or
// has a switch or a port that `topology` lacks.
absl::StatusOr<MulticastTables> LoadDumpedMulticastTables(const TextFile& file,
                                                          const Topology& topology,
                                                          std::vector<std::string>& warnings);

}  // namespace weft::fabric
