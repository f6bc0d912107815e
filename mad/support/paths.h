// Paths that one file gives for another.
#pragma once

#include <string>

namespace weft {

// `name` as seen from the folder of `file`, unless it is absolute. Never "-", which TextFile would
// take for standard input.
std::string PathBeside(const std::string& file, const std::string& name);

}  // namespace weft
