// Regular fabrics, by name. Hosts come first and are host0, host1 and so on; no port has a LID.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "fabric/topology/topology.h"

namespace weft::fabric {

struct GeneratorParameter {
  std::string key;
  std::string value;
};

std::vector<std::string> GeneratorNames();

// As in Generate("star", {{"hosts", "3"}}). Errors are INVALID_ARGUMENT, with no file or line.
absl::StatusOr<Topology> Generate(absl::string_view name,
                                  absl::Span<const GeneratorParameter> parameters);

}  // namespace weft::fabric
