// `weft sm`: runs the Subnet Manager by itself.
#pragma once

#include <cstdint>
#include <string>

#include "cli/exit_status.h"
#include "cli/recording.h"
#include "scenarios/replay.h"
#include "sm/options.h"

namespace weft::cli {

struct SmFlags {
  std::string fabric;  // A file or a generator.
  std::string on;      // A node; by default the first cabled host port.
  sm::Options options;
  uint64_t seed = scenarios::kDefaultSeed;
  RecordingFlags recording;
  std::string dump;
  bool once = false;
  bool json = false;
};

ExitStatus SmCommand(const SmFlags& flags);

}  // namespace weft::cli
