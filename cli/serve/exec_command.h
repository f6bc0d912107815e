// `weft exec`: one command on a simulated fabric.
#pragma once

#include <string>
#include <vector>

#include "cli/serve/served_fabric.h"

namespace weft::cli {

struct ExecFlags : ServeFlags {
  std::vector<std::string> command;
};

// Once the command has started, the status is its own, as a shell would report it.
ExitStatus ExecCommand(const ExecFlags& flags);

}  // namespace weft::cli
