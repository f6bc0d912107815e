#include "mad/support/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <optional>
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

// Opening such a path again would truncate a file that the shell has redirected to.
std::optional<int> DescriptorNamedBy(absl::string_view path) {
  if (path == "-" || path == "/dev/stdout") return STDOUT_FILENO;
  if (path == "/dev/stderr") return STDERR_FILENO;
  int descriptor = 0;
  if ((absl::ConsumePrefix(&path, "/dev/fd/") || absl::ConsumePrefix(&path, "/proc/self/fd/")) &&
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

absl::StatusOr<OutputFile> OutputFile::Create(const std::string& path, Mode mode) {
  OutputFile output;
  output.path_ = path;
  int descriptor = -1;
  if (const std::optional<int> inherited = DescriptorNamedBy(path)) {
    descriptor = fcntl(*inherited, F_DUPFD_CLOEXEC, 0);
  } else if (mode == Mode::kReplace && IsReplaceable(path)) {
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
  int descriptor = -1;
  int attempt = 0;
  do {
    temporary_ = std::filesystem::path(target_).replace_filename(
        absl::StrCat(".weft-", getpid(), "-", attempt++));
    descriptor = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, kNewFileMode);
  } while (descriptor < 0 && errno == EEXIST);
  if (descriptor >= 0 && exists) fchmod(descriptor, old.st_mode & ACCESSPERMS);
  return descriptor;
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
  if (std::fclose(file_.release()) != 0 && error_ == 0) error_ = errno;
  if (!temporary_.empty()) {
    if (error_ == 0 && std::rename(temporary_.c_str(), target_.c_str()) != 0) error_ = errno;
    if (error_ != 0) unlink(temporary_.c_str());
  }
  return error_ == 0 ? absl::OkStatus() : CannotWrite(path_, error_);
}

absl::Status WriteFile(const std::string& path, absl::string_view content) {
  auto file = OutputFile::Create(path);
  WEFT_RETURN_IF_ERROR(file.status());
  file->Write(content);
  return file->Commit();
}

}  // namespace weft
