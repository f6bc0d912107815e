#include "cli/library.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "mad/support/paths.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"

namespace weft::cli {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<std::vector<std::string>> ScenariosUnder(const std::string& folder) {
  std::error_code error;
  std::vector<std::string> files;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (entry->path().extension() == ".weft") files.push_back(entry->path());
  }
  if (error || files.empty()) {
    return absl::InvalidArgumentError(absl::StrCat(
        Printable(folder), ": ", error ? error.message() : "this folder has no *.weft file"));
  }
  std::sort(files.begin(), files.end());
  return files;
}

}  // namespace

absl::StatusOr<fs::path> LibraryFolder() {
  std::error_code missing;
  const fs::path program_folder = ProgramFolder();
  for (const fs::path& root : {program_folder, program_folder.parent_path()}) {
    fs::path folder = fs::canonical(root / "share/weft/library", missing);
    if (!missing) return folder;
  }
  return absl::NotFoundError(absl::StrCat("share/weft/library is neither in nor beside ",
                                          Printable(program_folder.string())));
}

std::string NameInLibrary(const fs::path& library, const std::string& file) {
  return fs::path(file).lexically_relative(library).replace_extension();
}

absl::StatusOr<std::vector<std::string>> ScenariosAt(const std::string& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) return ScenariosUnder(path);
  const absl::StatusOr<fs::path> library = LibraryFolder();
  if (path == "-" || fs::exists(path, ignored) || !library.ok())
    return std::vector<std::string>{path};
  WEFT_ASSIGN_OR_RETURN(std::vector<std::string> files, ScenariosUnder(*library));
  if (path == "library") return files;
  const std::string group = absl::EndsWith(path, "/") ? path : path + "/";
  std::vector<std::string> names;
  std::erase_if(files, [&](const std::string& file) {
    const std::string name = NameInLibrary(*library, file);
    names.push_back(fs::path(name).filename());
    return name != path && names.back() != path && !absl::StartsWith(name, group);
  });
  if (!files.empty()) return files;
  // What looks like a file's name gets the message of a missing file.
  if (fs::path(path).has_extension()) return std::vector<std::string>{path};
  return absl::InvalidArgumentError(
      absl::StrCat(Printable(path), ": there is no such file, and 'weft list' has no such scenario",
                   DidYouMean(path, names)));
}

}  // namespace weft::cli
