// `weft guest`: one command in a virtual machine that is a node of a served fabric.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/exit_status.h"

namespace weft::cli {

struct GuestFlags {
  std::string on;
  std::optional<std::string> kernel;
  std::vector<std::string> command;
};

// The status is the command's own, unless the kernel fails or the node loses power.
ExitStatus GuestCommand(const GuestFlags& flags);

}  // namespace weft::cli
