#include "programs/time/executable.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <map>
#include <memory>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "mad/umad/descriptor.h"
#include "programs/preloaded_libraries.h"

namespace weft::programs {
namespace {

using PathsByCommand = std::map<std::string, std::string, std::less<>>;

PathsByCommand& AllowedPaths() {
  static auto& paths = *new PathsByCommand;
  return paths;
}

struct ElfFile {
  explicit ElfFile(const std::string& path) : file(open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
    elf_version(EV_CURRENT);
    elf.reset(elf_begin(file.get(), ELF_C_READ, nullptr));
  }

  umad::Descriptor file;
  std::unique_ptr<Elf, decltype(&elf_end)> elf{nullptr, elf_end};
};

bool IsExecutableFile(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
}

// Why the loader would not put our library into it, or "".
std::string WhyItWouldEscape(const std::string& path, bool may_be_script = true) {
  const ElfFile opened(path);
  struct stat status {};
  if (fstat(opened.file.get(), &status) != 0) return "cannot be read";
  if ((status.st_mode & (S_ISUID | S_ISGID)) != 0 ||
      fgetxattr(opened.file.get(), "security.capability", nullptr, 0) > 0) {
    return "is set-user-ID, set-group-ID or has capabilities";
  }
  std::array<char, 256> start{};
  absl::string_view line =
      pread(opened.file.get(), start.data(), start.size() - 1, 0) > 0 ? start.data() : "";
  if (may_be_script && absl::ConsumePrefix(&line, "#!")) {
    line = absl::StripLeadingAsciiWhitespace(line);
    const std::string interpreter(line.substr(0, line.find_first_of(" \t\n")));
    const std::string why = WhyItWouldEscape(interpreter, /*may_be_script=*/false);
    return why.empty() ? ""
                       : absl::StrCat("is a script for ", Printable(interpreter), ", which ", why);
  }
  GElf_Ehdr header;
  if (gelf_getehdr(opened.elf.get(), &header) == nullptr || header.e_machine != EM_X86_64 ||
      header.e_ident[EI_CLASS] != ELFCLASS64) {
    return "is not an x86-64 program";
  }
  GElf_Phdr segment;
  for (int index = 0; gelf_getphdr(opened.elf.get(), index, &segment) != nullptr; ++index) {
    if (segment.p_type == PT_INTERP) return "";
  }
  return "is statically linked";
}

absl::StatusOr<std::string> FindFile(const std::string& name, bool is_path) {
  if (is_path) {
    if (IsExecutableFile(name)) return std::filesystem::absolute(name).lexically_normal().string();
    return absl::InvalidArgumentError(
        absl::StrCat("--allow: ", Printable(name), " is not an executable file"));
  }
  // Debian keeps opensm off an ordinary user's PATH.
  const char* given = std::getenv("PATH");
  const std::string folders = absl::StrCat(given == nullptr ? "/usr/bin" : given, ":/usr/sbin");
  for (const absl::string_view folder : absl::StrSplit(folders, ':', absl::SkipEmpty())) {
    const std::string path = absl::StrCat(folder, "/", name);
    if (IsExecutableFile(path)) return std::filesystem::absolute(path).string();
  }
  return absl::NotFoundError(absl::StrCat("--allow: there is no command ", Printable(name),
                                          "; install it, or give --allow ", Printable(name),
                                          "=PATH"));
}

absl::Status CheckMachine() {
  WEFT_RETURN_IF_ERROR(FindPreloadedLibraries({kTimeLibrary}).status());
  const auto lacks = [](absl::string_view what) {
    const char* cause = std::strerror(errno);
    return absl::UnavailableError(
        absl::StrCat("programs in virtual time need ", what, ": ", cause));
  };
  if (prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF, 0, 0, 0) != 0) {
    return lacks("syscall user dispatch, of Linux 5.11 or later");
  }
  constexpr unsigned kQuery = 0xffff'ffff;
  const int before = personality(kQuery);
  if (personality(before | ADDR_NO_RANDOMIZE) < 0) {
    return lacks("a fixed address layout, and personality(ADDR_NO_RANDOMIZE) is denied");
  }
  personality(before);
  return absl::OkStatus();
}

}  // namespace

absl::Status AllowCommands(const std::vector<std::string>& leaves) {
  AllowedPaths().clear();
  for (const std::string& leave : leaves) {
    const std::vector<std::string> parts = absl::StrSplit(leave, absl::MaxSplits('=', 1));
    if (parts.front().empty())
      return absl::InvalidArgumentError("--allow takes COMMAND or COMMAND=PATH");
    WEFT_ASSIGN_OR_RETURN(
        std::string path,
        FindFile(parts.back(), parts.size() > 1 || absl::StrContains(leave, '/')));
    if (const std::string why = WhyItWouldEscape(path); !why.empty()) {
      return absl::InvalidArgumentError(absl::StrCat("--allow: ", Printable(path), " ", why,
                                                     ", so it cannot run in virtual time"));
    }
    AllowedPaths()[parts.front()] = std::move(path);
  }
  return leaves.empty() ? absl::OkStatus() : CheckMachine();
}

const std::string* FindAllowedCommand(absl::string_view command) {
  const auto found = AllowedPaths().find(command);
  return found == AllowedPaths().end() ? nullptr : &found->second;
}

const std::string& BuildIdOf(const std::string& path) {
  static auto& known = *new std::map<std::string, std::string>;
  std::string& id = known[path];
  if (!id.empty()) return id;
  const ElfFile opened(path);
  const void* bytes = nullptr;
  const ssize_t size = opened.elf ? dwelf_elf_gnu_build_id(opened.elf.get(), &bytes) : 0;
  return id = size <= 0 ? "none"
                        : absl::BytesToHexString(
                              {static_cast<const char*>(bytes), static_cast<size_t>(size)});
}

}  // namespace weft::programs
