// Which nodes a client sits on, and how they look to it.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "fabric/fabric.h"
#include "programs/preload/protocol.h"
#include "scenarios/language/arguments.h"

namespace weft::cli {

// `text` is NODE or NODE:PORT, or several with commas between; empty, it stands for the first
// cabled host port. The result is never empty. Errors are INVALID_ARGUMENT.
absl::StatusOr<std::vector<scenarios::Place>> FindPlaces(const fabric::Topology& topology,
                                                         const fabric::NodeNames& names,
                                                         absl::string_view text);

dropin::Device DescribeDevice(const fabric::Fabric& fabric, const scenarios::Place& place);

}  // namespace weft::cli
