// Reads a fabric as ibnetdiscover (also with -g or -p), ibdiagnet or iblinkinfo print it, or as
// people write it for ibsim.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "fabric/topology/topology.h"
#include "mad/support/text_file.h"

namespace weft::fabric {

// Nodes keep the file's order. Errors are INVALID_ARGUMENT, as "file:line: cause".
absl::StatusOr<Topology> ParseTopology(const TextFile& file);
absl::StatusOr<Topology> ReadTopology(const std::string& path);

}  // namespace weft::fabric
