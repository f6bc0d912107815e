// Where one file is to be found, given another.
#pragma once

#include <string>

namespace weft {

// `name` as seen from the folder of `file`, unless it is absolute. Never "-", which TextFile would
// take for standard input.
std::string PathBeside(const std::string& file, const std::string& name);

// Of the running program. Empty if the system does not tell.
std::string ProgramFolder();

}  // namespace weft
