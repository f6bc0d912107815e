// Runs the `weft` of this build.
#pragma once

#include <string>
#include <vector>

#include "tests/support/files.h"
#include "tests/support/process.h"

namespace weft::test {

inline Finished Weft(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), BuildPath("weft"));
  return RunProgram(arguments);
}

}  // namespace weft::test
