// Where one file is to be found, given another.
#pragma once

#include <string>

namespace weft {

// Returns `name` as seen from the folder of `file`, unless it is absolute. The result is never "-",
// which TextFile would take for standard input.
std::string PathBeside(const std::string& file, const std::string& name);

// Returns the folder of the running program, or "" if the system does not tell.
std::string ProgramFolder();

}  // namespace weft
