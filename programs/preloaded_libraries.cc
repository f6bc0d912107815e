#include "programs/preloaded_libraries.h"

#include <unistd.h>

#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "mad/support/paths.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"

namespace weft::programs {
namespace {

absl::StatusOr<std::string> FindDropIn(const std::filesystem::path& program_folder) {
  for (const std::filesystem::path& root : {program_folder, program_folder.parent_path()}) {
    std::string folder = root / "lib/weft";
    if (access((folder + "/libibumad.so.3").c_str(), R_OK) != 0) continue;
    // The loader would pass over it in silence, and the command would reach real hardware.
    if (folder.find_first_of(":;$") == std::string::npos) return folder;
    return absl::UnavailableError(
        absl::StrCat("LD_LIBRARY_PATH cannot name ", Printable(folder), "; move weft elsewhere"));
  }
  return absl::NotFoundError(absl::StrCat("lib/weft/libibumad.so.3 is neither in nor beside ",
                                          Printable(program_folder.string())));
}

}  // namespace

absl::StatusOr<PreloadedLibraries> FindPreloadedLibraries(
    std::initializer_list<const char*> names) {
  PreloadedLibraries found;
  WEFT_ASSIGN_OR_RETURN(found.folder, FindDropIn(ProgramFolder()));
  for (const char* name : names) {
    const std::string path = absl::StrCat(found.folder, "/", name);
    if (access(path.c_str(), R_OK) != 0) {
      return absl::NotFoundError(absl::StrCat(Printable(path), " is missing"));
    }
    // LD_PRELOAD cannot hold a space, and the loader finds a bare name in LD_LIBRARY_PATH.
    absl::StrAppend(&found.preload, found.preload.empty() ? "" : ":",
                    absl::StrContains(path, ' ') ? name : path);
  }
  return found;
}

}  // namespace weft::programs
