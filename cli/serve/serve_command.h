// `weft serve`: a simulated fabric that runs until it is told to quit, and `weft console`, which
// gives it or `weft exec` a scenario line from another process.
#pragma once

#include <string>
#include <vector>

#include "cli/serve/served_fabric.h"

namespace weft::cli {

ExitStatus ServeCommand(const ServeFlags& flags);

struct ConsoleFlags {
  std::vector<std::string> words;
};

ExitStatus ConsoleCommand(const ConsoleFlags& flags);

}  // namespace weft::cli
