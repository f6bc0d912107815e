#include "mad/support/paths.h"

#include <filesystem>

namespace weft {

std::string PathBeside(const std::string& file, const std::string& name) {
  const std::filesystem::path folder = std::filesystem::path(file).parent_path();
  return (folder.empty() ? "." : folder) / name;
}

std::string ProgramFolder() {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path();
}

}  // namespace weft
