// `weft check --html`: the fabric as a picture, with all the findings, in one file that loads
// nothing else. The scripts in page/ lay it out.
#pragma once

#include <string>

#include "absl/strings/string_view.h"
#include "cli/check/outcome.h"
#include "fabric/topology/topology.h"

namespace weft::cli {

// `old` is the fabric of `--against`, or null. What only that has is drawn as lost.
std::string FormatFabricPage(absl::string_view title, const fabric::Topology& topology,
                             const fabric::Topology* old, const CheckOutcome& outcome);

}  // namespace weft::cli
