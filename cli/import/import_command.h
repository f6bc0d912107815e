// `weft import`: a capture or an OpenSM log in, a scenario out.
#pragma once

#include <string>

#include "cli/exit_status.h"
#include "scenarios/import/importer.h"

namespace weft::cli {

struct ImportFlags {
  std::string file;
  scenarios::ImportOptions options;
};

ExitStatus ImportCommand(const ImportFlags& flags);

}  // namespace weft::cli
