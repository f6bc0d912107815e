#include "traces/output_file.h"

#include <cerrno>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"

namespace weft::traces {
namespace {

absl::Status CannotWrite(const std::string& path, int error) {
  const std::string message =
      absl::StrCat(Printable(path), ": cannot write: ", std::strerror(error));
  switch (error) {
    case ENOENT:
    case ENOTDIR:
    case EISDIR:
    case ENAMETOOLONG:
      return absl::InvalidArgumentError(message);
    case EACCES:
    case EPERM:
    case EROFS:
      return absl::PermissionDeniedError(message);
    default:
      return absl::UnavailableError(message);
  }
}

}  // namespace

void OutputFile::Closer::operator()(std::FILE* file) const { std::fclose(file); }

OutputFile::OutputFile(std::string path, std::FILE* file) : path_(std::move(path)), file_(file) {}

absl::StatusOr<OutputFile> OutputFile::Create(const std::string& path) {
  std::FILE* file = std::fopen(path.c_str(), "wbe");
  if (file == nullptr) return CannotWrite(path, errno);
  return OutputFile(path, file);
}

void OutputFile::Write(absl::string_view bytes) {
  if (file_ == nullptr || !status_.ok() || bytes.empty()) return;
  if (std::fwrite(bytes.data(), bytes.size(), 1, file_.get()) != 1) {
    status_ = CannotWrite(path_, errno);
  }
}

void OutputFile::Flush() {
  if (file_ == nullptr || !status_.ok()) return;
  if (std::fflush(file_.get()) != 0) status_ = CannotWrite(path_, errno);
}

absl::Status OutputFile::Close() {
  if (file_ != nullptr && std::fclose(file_.release()) != 0) {
    status_.Update(CannotWrite(path_, errno));
  }
  return status_;
}

absl::Status WriteFile(const std::string& path, absl::string_view content) {
  WEFT_ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(path));
  file.Write(content);
  return file.Close();
}

}  // namespace weft::traces
