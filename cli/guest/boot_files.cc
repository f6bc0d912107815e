#include "cli/guest/boot_files.h"

#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "mad/support/paths.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "programs/preload/protocol.h"

namespace weft::cli {
namespace {

std::string OneShellWord(absl::string_view text) {
  return absl::StrCat("'", absl::StrReplaceAll(text, {{"'", "'\\''"}}), "'");
}

// It is under the program's own folder in the build tree, and beside it when installed.
absl::StatusOr<std::string> FindPrepareScript() {
  constexpr const char* kScript = "share/weft/guest/boot/prepare.sh";
  const std::filesystem::path folder = ProgramFolder();
  for (const std::filesystem::path& root : {folder, folder.parent_path()}) {
    if (access((root / kScript).c_str(), R_OK) == 0) return root / kScript;
  }
  return absl::NotFoundError(
      absl::StrCat(kScript, " is neither in nor beside ", Printable(folder.string())));
}

}  // namespace

absl::StatusOr<BootFiles> PrepareBootFiles(const std::optional<std::string>& kernel) {
  WEFT_ASSIGN_OR_RETURN(const std::string script, FindPrepareScript());
  const std::string command = absl::StrCat("exec bash ", OneShellWord(script), " ",
                                           kernel ? OneShellWord(*kernel) : "", " </dev/null");
  FILE* pipe = popen(command.c_str(), "re");  // NOLINT(bugprone-command-processor): all is quoted.
  if (pipe == nullptr) return absl::ErrnoToStatus(errno, "cannot start bash");
  std::string output;
  for (int byte = 0; (byte = std::fgetc(pipe)) != EOF;) output += static_cast<char>(byte);
  const int status = pclose(pipe);
  const std::vector<std::string> lines = absl::StrSplit(output, '\n', absl::SkipEmpty());
  if (status == 0 && lines.size() == 3) return BootFiles{lines[0], lines[1], lines[2]};
  // The script has said why.
  constexpr const char* kOutcome = "weft: no guest was started";
  return WIFEXITED(status) && WEXITSTATUS(status) == 2 ? absl::InvalidArgumentError(kOutcome)
                                                       : absl::UnavailableError(kOutcome);
}

void DropPreloadedLibraries() {
  for (const char* variable : {"LD_LIBRARY_PATH", "LD_PRELOAD"}) {
    const char* value = std::getenv(variable);
    if (value == nullptr) continue;
    std::vector<std::string> entries = absl::StrSplit(value, ':');
    std::erase_if(entries, [](const std::string& entry) {
      return absl::EndsWith(entry, "/lib/weft") || absl::EndsWith(entry, "libweft-rdma.so");
    });
    entries.empty() ? unsetenv(variable) : setenv(variable, absl::StrJoin(entries, ":").c_str(), 1);
  }
}

std::string OrdersFor(const std::string& node, const std::string& folder,
                      const std::vector<std::string>& command) {
  std::vector<std::string> words;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const absl::string_view name = *absl::StrSplit(*entry, '=').begin();
    if (name == dropin::kSocketVariable || name == dropin::kNodeVariable || name == "PATH")
      continue;
    if (absl::StrContains(*entry, '=')) words.emplace_back(*entry);
  }
  // The command runs as root, and so wants root's programs too.
  const char* path = std::getenv("PATH");
  words.push_back(absl::StrCat("PATH=", path != nullptr ? path : "/usr/bin:/bin",
                               ":/usr/sbin:/sbin:", ProgramFolder()));
  words.insert(words.end(), {"/bin/sh", "-c", R"(cd "$1" && shift && exec "$@")", "weft", folder});
  words.insert(words.end(), command.begin(), command.end());
  std::string script =
      absl::StrCat("node=", OneShellWord(node), " folder=", OneShellWord(folder), "\nset --");
  for (const std::string& word : words) absl::StrAppend(&script, " ", OneShellWord(word));
  return script + "\n";
}

}  // namespace weft::cli
