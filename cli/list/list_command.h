// `weft list`: the scenarios of the library.
#pragma once

#include <string>
#include <vector>

#include "cli/exit_status.h"

namespace weft::cli {

struct ListFlags {
  std::vector<std::string> words;
  bool json = false;
};

ExitStatus ListCommand(const ListFlags& flags);

}  // namespace weft::cli
