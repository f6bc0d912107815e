#include "cli/sm/lid_file.h"

#include <cstdlib>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "mad/support/output_file.h"
#include "mad/support/text_file.h"
#include "sm/config/guid_files.h"
#include "sm/smp/fault_log.h"

namespace weft::cli {

std::string DefaultLidFilePath() {
  const char* folder = std::getenv("OSM_CACHE_DIR");
  return absl::StrCat(folder != nullptr && *folder != '\0' ? folder : "/var/cache/opensm",
                      "/guid2lid");
}

std::vector<sm::LidRange> LidFile::Load() const {
  std::error_code ignored;
  if (!std::filesystem::exists(path_, ignored)) return {};
  std::vector<sm::LidRange> ranges;
  std::vector<std::string> warnings;
  if (const absl::StatusOr<TextFile> file = TextFile::Read(path_, TextKind::kConfiguration);
      file.ok()) {
    ranges = sm::ParseGuid2Lid(*file, warnings);
  } else {
    warnings.push_back(absl::StrCat("the stored LIDs are not used: ", file.status().message()));
  }
  for (std::string& warning : warnings) {
    env_.Log(mad::Severity::kWarning, sm::kLogComponent, std::move(warning));
  }
  return ranges;
}

absl::Status LidFile::Save(std::vector<sm::LidRange> ranges) {
  std::error_code error;
  std::filesystem::create_directories(std::filesystem::path(path_).parent_path(), error);
  return error ? CannotWrite(path_, error.value()) : WriteFile(path_, sm::FormatGuid2Lid(ranges));
}

}  // namespace weft::cli
