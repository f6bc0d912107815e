// `weft check`: judges the forwarding tables of a dump, or those that our SM writes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/exit_status.h"
#include "sm/config/options.h"

namespace weft::cli {

struct CheckFlags {
  std::string fabric;  // A file or a generator.
  // A dump. Without one, an SM with `options` brings the fabric up.
  std::optional<std::string> tables;
  std::optional<std::string> multicast_tables;
  sm::Options options;
  std::optional<std::string> root_guids;  // The paths of files.
  std::optional<std::string> cn_guids;

  std::vector<std::string> lose;  // Each is NODE or NODE:PORT.
  std::string lose_each;          // "cable", "switch" or empty.
  bool compare_engines = false;
  int jobs = 1;

  std::optional<std::string> against;  // An older fabric, and its tables.
  std::optional<std::string> against_tables;

  std::string html;  // The path of the page, or empty.
  bool json = false;
};

ExitStatus CheckCommand(const CheckFlags& flags);

}  // namespace weft::cli
