// Makes a scenario of a capture, an OpenSM log or ib_cm tracepoints. Our CM and SM play one of its
// parties, and the scenario speaks for the others.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace weft::scenarios {

struct ImportOptions {
  // "active" or "passive" in the first exchange, or an address. By default a log's author, or the
  // party with the most messages.
  std::string side;
  std::string fabric;  // A file or a generator; by default one switch.
};

struct Import {
  std::string scenario;
  std::vector<std::string> remarks;  // They are also comments in the scenario.
};

// INVALID_ARGUMENT if the file is none of those, or holds nothing to replay.
absl::StatusOr<Import> ImportReport(const std::string& path, const ImportOptions& options);

}  // namespace weft::scenarios
