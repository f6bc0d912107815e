// The FABRIC argument of the command line.
#pragma once

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "fabric/topology/topology.h"

namespace weft::fabric {

// `fabric` is a generator ("pair", "fattree:radix=8,rate=4xEDR"), a topology file, or "-" for
// standard input. A file that has a generator's name is "./pair". Errors are INVALID_ARGUMENT.
absl::StatusOr<Topology> LoadFabric(absl::string_view fabric);

// Whether LoadFabric would read it, and not generate it.
bool NamesFile(absl::string_view fabric);

}  // namespace weft::fabric
