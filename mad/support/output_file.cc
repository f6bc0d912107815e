#include "mad/support/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <optional>
#include <set>
#include <system_error>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "mad/support/check.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"

namespace weft {
namespace {

constexpr mode_t kNewFileMode = 0666;  // Less the umask.
constexpr const char* kOwnDescriptors = "/proc/self/fd/";

// Opening such a path again would truncate a file that the shell has redirected to.
std::optional<int> DescriptorNamedBy(absl::string_view path) {
  if (path == "-" || path == "/dev/stdout") return STDOUT_FILENO;
  if (path == "/dev/stderr") return STDERR_FILENO;
  int descriptor = 0;
  if ((absl::ConsumePrefix(&path, "/dev/fd/") || absl::ConsumePrefix(&path, kOwnDescriptors)) &&
      absl::SimpleAtoi(path, &descriptor)) {
    return descriptor;
  }
  return std::nullopt;
}

bool IsReplaceable(const std::string& path) {
  std::error_code error;
  return std::filesystem::is_regular_file(path, error) ||
         std::filesystem::symlink_status(path, error).type() ==
             std::filesystem::file_type::not_found;
}

}  // namespace

absl::Status CannotWrite(absl::string_view path, int error) {
  const bool bad_path =
      error == ENOENT || error == ENOTDIR || error == EISDIR || error == EEXIST || error == EINVAL;
  return {
      bad_path ? absl::StatusCode::kInvalidArgument : absl::ErrnoToStatusCode(error),
      absl::StrCat(Printable(path), ": cannot write it: ", std::generic_category().message(error))};
}

absl::Status CheckOutputs(const std::vector<std::string>& outputs,
                          const std::vector<std::string>& inputs) {
  std::set<std::filesystem::path> places;
  for (const std::string& output : outputs) {
    if (output.empty()) continue;
    for (const std::string& input : inputs) {
      if (std::error_code missing;
          std::filesystem::equivalent(output, input == "-" ? "/dev/stdin" : input, missing)) {
        return absl::InvalidArgumentError(
            absl::StrCat(Printable(output), ": the output would overwrite an input"));
      }
    }
    std::error_code unresolved;
    const auto place =
        std::filesystem::weakly_canonical(std::filesystem::absolute(output), unresolved);
    if (!unresolved && place != "/dev/null" && !places.insert(place).second) {
      return absl::InvalidArgumentError(
          absl::StrCat(Printable(output), ": two outputs name this file"));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckReplacesOnly(absl::string_view kind, const std::string& path,
                               absl::FunctionRef<bool(absl::string_view)> is_of_kind) {
  std::error_code error;
  if (DescriptorNamedBy(path) || !std::filesystem::is_regular_file(path, error) ||
      std::filesystem::is_empty(path, error)) {
    return absl::OkStatus();
  }
  std::string start(4096, '\0');
  std::ifstream file(path, std::ios::binary);
  start.resize(file.read(start.data(), std::ssize(start)).gcount());
  if (is_of_kind(start)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(Printable(path), ": this file is not ", kind,
                   ", so it is not replaced with one; name another file, or remove this one"));
}

bool IsStandardOutput(const std::string& path) {
  if (DescriptorNamedBy(path) == STDOUT_FILENO) return true;
  std::error_code error;
  return std::filesystem::is_regular_file(path, error) &&
         std::filesystem::equivalent(path, "/dev/stdout", error);
}

bool IsReplacedWhole(const std::string& path) {
  return !DescriptorNamedBy(path) && IsReplaceable(path);
}

void HoldStandardDescriptors() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    // It is opened in the wrong direction, so that using it still fails as with a closed one.
    if (fcntl(descriptor, F_GETFD) < 0)
      open("/dev/null", descriptor == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

absl::StatusOr<OutputFile> OutputFile::Create(const std::string& path, Mode mode) {
  OutputFile output;
  output.path_ = path;
  output.mode_ = mode;
  int descriptor = -1;
  if (const std::optional<int> inherited = DescriptorNamedBy(path)) {
    descriptor = fcntl(*inherited, F_DUPFD_CLOEXEC, 0);
  } else if (mode != Mode::kStream && IsReplaceable(path)) {
    descriptor = output.OpenReplacement();
  } else {
    descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, kNewFileMode);
  }
  if (descriptor < 0) return CannotWrite(path, errno);
  output.file_.reset(fdopen(descriptor, "w"));
  if (output.file_ == nullptr) {
    output.error_ = errno;
    close(descriptor);
    if (!output.temporary_.empty()) unlink(output.temporary_.c_str());
    return CannotWrite(path, output.error_);
  }
  return output;
}

// Returns a descriptor, or -1 with errno set.
int OutputFile::OpenReplacement() {
  std::error_code missing;
  const std::filesystem::path resolved = std::filesystem::canonical(path_, missing);
  target_ = missing ? path_ : resolved.string();
  struct stat old {};
  const bool exists = stat(target_.c_str(), &old) == 0;
  // A rename would get around the protection of a read-only file.
  if (exists && access(target_.c_str(), W_OK) != 0) return -1;
  // With no name until it is complete, it is not left behind if we are killed.
  const std::filesystem::path folder = std::filesystem::absolute(target_, missing).parent_path();
  int descriptor = access(kOwnDescriptors, X_OK) != 0
                       ? -1
                       : open(folder.c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, kNewFileMode);
  if (descriptor < 0) {
    descriptor = NameTemporary([](const char* name) {
      return open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, kNewFileMode);
    });
  }
  if (descriptor >= 0 && exists) fchmod(descriptor, old.st_mode & ACCESSPERMS);
  return descriptor;
}

// Returns the result of `create`, which fails with EEXIST for a name that is taken.
int OutputFile::NameTemporary(absl::FunctionRef<int(const char*)> create) {
  for (int attempt = 0;; ++attempt) {
    const std::string name = std::filesystem::path(target_).replace_filename(
        absl::StrCat(".weft-", getpid(), "-", attempt));
    const int result = create(name.c_str());
    if (result >= 0) temporary_ = name;
    if (result >= 0 || errno != EEXIST) return result;
  }
}

OutputFile::~OutputFile() {
  if (file_ != nullptr && !temporary_.empty()) unlink(temporary_.c_str());
}

void OutputFile::Write(absl::string_view bytes) {
  WEFT_CHECK(file_ != nullptr, "nothing is written after Commit");
  if (error_ != 0 || bytes.empty()) return;
  if (std::fwrite(bytes.data(), bytes.size(), 1, file_.get()) != 1) error_ = errno;
}

void OutputFile::Flush() {
  WEFT_CHECK(file_ != nullptr, "nothing is flushed after Commit");
  if (error_ == 0 && std::fflush(file_.get()) != 0) error_ = errno;
}

absl::Status OutputFile::Commit() {
  WEFT_CHECK(file_ != nullptr, "a file is committed once");
  if (mode_ == Mode::kReplaceDurably && !target_.empty()) {
    Flush();
    if (error_ == 0 && fsync(fileno(file_.get())) != 0) error_ = errno;
  }
  if (!target_.empty() && temporary_.empty()) {
    const std::string unnamed = absl::StrCat(kOwnDescriptors, fileno(file_.get()));
    const auto link = [&](const char* name) {
      return linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW);
    };
    if (error_ == 0 && NameTemporary(link) != 0) error_ = errno;
  }
  if (std::fclose(file_.release()) != 0 && error_ == 0) error_ = errno;
  if (!temporary_.empty()) {
    if (error_ == 0 && std::rename(temporary_.c_str(), target_.c_str()) != 0) error_ = errno;
    if (error_ != 0) unlink(temporary_.c_str());
  }
  return error_ == 0 ? absl::OkStatus() : CannotWrite(path_, error_);
}

absl::Status WriteFile(const std::string& path, absl::string_view content, OutputFile::Mode mode) {
  auto file = OutputFile::Create(path, mode);
  WEFT_RETURN_IF_ERROR(file.status());
  file->Write(content);
  return file->Commit();
}

}  // namespace weft
