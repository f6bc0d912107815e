// `weft explore`: searches for failing schedules, and shrinks them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/exit_status.h"

namespace weft::cli {

// A text that is empty was not given.
struct ExploreFlags {
  std::string file;
  std::string fabric;
  std::string seeds;  // "A:B", or one.
  std::string time;
  std::string run_limit = "20s";
  int exhaustive = -1;  // The most deviations; negative to search by seeds.
  std::optional<uint64_t> max_schedules;
  std::vector<std::string> merge;
  std::vector<std::string> allow;
  int jobs = 1;
  std::string out;
  bool first = false;
  bool no_shrink = false;
  bool digest = false;
  bool print = false;
  bool coverage = false;
  bool json = false;
};

ExitStatus ExploreCommand(const ExploreFlags& flags);

}  // namespace weft::cli
