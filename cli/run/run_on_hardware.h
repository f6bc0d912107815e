// The hardware side of `weft run --backend umad`.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/cm/cm_port.h"
#include "cli/run/jobs.h"
#include "scenarios/hardware/roles.h"
#include "scenarios/runner/replay.h"

namespace weft::cli {

class HardwareRunner {
 public:
  // Refuses the first line of each plan that hardware cannot do, before it touches a device. `on`
  // names the node that the port plays, or is empty.
  static absl::StatusOr<HardwareRunner> Open(const std::vector<Job>& jobs, const CmPortFlags& flags,
                                             const std::string& on);

  // A real peer remembers the identifiers of earlier runs, so each run needs a seed of its own.
  uint64_t DrawSeed();

  // `plan` is one of those given to Open. Prints the notes on standard error as they come.
  absl::StatusOr<scenarios::Outcome> Replay(const scenarios::Plan& plan,
                                            const scenarios::ReplayOptions& options);

  // What stood in for lines of the last scenario.
  const std::vector<std::string>& notes() const { return notes_; }
  bool interrupted() const { return port_.session->interrupted(); }

 private:
  HardwareRunner() = default;

  std::map<std::string, scenarios::Roles> roles_;  // By file.
  CmPort port_;
  uint8_t class_version_ = 0;
  uint64_t seeds_drawn_ = 0;
  std::vector<std::string> notes_;
};

}  // namespace weft::cli
