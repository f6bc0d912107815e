// Writes a fabric and its tables as the stock tools print them.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "fabric/topology/forwarding_tables.h"
#include "fabric/topology/topology.h"

namespace weft::fabric {

// As ibnetdiscover prints it, with nodes in the topology's order. Control characters in a
// description are written as \xNN.
std::string FormatTopology(const Topology& topology);

// Whether FormatTopology wrote the file, so that a new dump may take its place.
bool IsOwnDump(const std::string& path);

inline constexpr const char* kTopologyDump = "fabric.topo";
inline constexpr const char* kTablesDump = "lfts.dump";

// Refuses a folder in which a file of another kind has one of those names.
absl::Status CheckDumpFolder(const std::string& folder);

// Writes those two files, the latter as dump_fts prints it. Creates `folder` if need be.
absl::Status DumpFabric(const Topology& topology, const ForwardingTables& tables,
                        const std::string& folder);

}  // namespace weft::fabric
