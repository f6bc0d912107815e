// `weft check`: judges the forwarding tables of a dump, or those that our SM writes.
#pragma once

#include <string>

#include "cli/exit_status.h"
#include "sm/config/options.h"

namespace weft::cli {

struct CheckFlags {
  std::string fabric;  // A file or a generator.
  std::string tables;  // A dump. If empty, an SM with `options` brings the fabric up.
  sm::Options options;
  bool json = false;
};

ExitStatus CheckCommand(const CheckFlags& flags);

}  // namespace weft::cli
