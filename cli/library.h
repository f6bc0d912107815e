// Finds scenarios: in files and folders, and by name in the library that comes with the program.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace weft::cli {

// Returns NOT_FOUND if the library is neither installed with the program nor linked from its build
// folder.
absl::StatusOr<std::filesystem::path> LibraryFolder();

// Returns the name of a file in that folder, such as "cm/rtu-lost-rep-retried".
std::string NameInLibrary(const std::filesystem::path& library, const std::string& file);

// Returns `path` itself, or the *.weft under it in order. If there is no such path, it may name a
// scenario or folder of the library, with or without the folder that it is in.
absl::StatusOr<std::vector<std::string>> ScenariosAt(const std::string& path);

}  // namespace weft::cli
