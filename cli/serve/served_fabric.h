// What `weft exec` and `weft serve` share: a fabric, perhaps with our SM, behind a socket.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "cli/exit_status.h"
#include "cli/recording.h"

namespace weft::cli {

class Session;

struct ServeFlags {
  std::string fabric;
  std::string on;
  bool sm = false;
  std::string sm_on;
  std::string routing;
  bool verbose = false;
  uint64_t seed = 1;
  RecordingFlags recording;
};

// The variables that take a program to the fabric.
using Environment = std::map<std::string, std::string>;

// Sets all of it up, calls `serve`, and cleans up. Reports any error on standard error.
ExitStatus ServeFabric(
    const ServeFlags& flags,
    const std::function<absl::StatusOr<ExitStatus>(Session&, const Environment&)>& serve);

// Each client takes descriptors, so a server wants as many as it may have.
void RaiseDescriptorLimit();

}  // namespace weft::cli
