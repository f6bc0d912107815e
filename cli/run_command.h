// `weft run`: replays scenarios.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cli/exit_status.h"
#include "cli/recording.h"
#include "scenarios/replay.h"

namespace weft::cli {

struct RunFlags {
  std::vector<std::string> paths;  // Files, and folders to search for *.weft.
  uint64_t seed = scenarios::kDefaultSeed;
  RecordingFlags recording;
  std::string junit;
  bool json = false;
  bool quiet = false;
};

ExitStatus RunCommand(const RunFlags& flags);

}  // namespace weft::cli
