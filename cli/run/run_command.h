// `weft run`: replays scenarios.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/cm/cm_port.h"
#include "cli/exit_status.h"
#include "cli/recording.h"
#include "scenarios/runner/replay.h"

namespace weft::cli {

struct RunFlags {
  std::vector<std::string> paths;  // Scenarios, traces, and folders to search for *.weft.
  std::optional<uint64_t> seed;    // Else a trace's own, or the default.
  RecordingFlags recording;
  std::string junit;
  bool json = false;
  bool quiet = false;
  std::vector<std::string> allow;
  std::string keep;
  std::string gdb;
  bool coverage = false;
  CmPortFlags port;
  std::string on;  // The node that a real port plays.
};

ExitStatus RunCommand(const RunFlags& flags);

}  // namespace weft::cli
