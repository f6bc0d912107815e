#include "mad/support/paths.h"

#include <filesystem>

namespace weft {

std::string PathBeside(const std::string& file, const std::string& name) {
  const std::filesystem::path folder = std::filesystem::path(file).parent_path();
  return (folder.empty() ? "." : folder) / name;
}

}  // namespace weft
