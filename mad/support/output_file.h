// Files that we write for users. One is replaced only by a complete new one, and no failed write
// goes unreported.
#pragma once

#include <cstdio>
#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace weft {

// Turns an errno into a status: INVALID_ARGUMENT if the path is at fault, and else the errno's
// code.
absl::Status CannotWrite(absl::string_view path, int error);

// Refuses two outputs that are one file, and one that is an input. An empty path stands for none.
absl::Status CheckOutputs(const std::vector<std::string>& outputs,
                          const std::vector<std::string>& inputs);

// Refuses to replace a file of another kind than `kind`, which reads like "a trace". A shell
// pattern after an output flag would otherwise destroy the first file that it matches. `is_of_kind`
// is given the file's first 4 KiB. An empty file, a device and a pipe may always be written.
absl::Status CheckReplacesOnly(absl::string_view kind, const std::string& path,
                               absl::FunctionRef<bool(absl::string_view start)> is_of_kind);

// Whether `path` names standard output, or the file that the shell has redirected that to.
bool IsStandardOutput(const std::string& path);

// Whether writing `path` replaces a file or creates one, and does not add to a stream or a device.
bool IsReplacedWhole(const std::string& path);

// Keeps a file from taking the number of a closed standard stream, and with it that stream's text.
void HoldStandardDescriptors();

class OutputFile {
 public:
  enum class Mode {
    kReplace,         // The path keeps its old content until Commit succeeds.
    kReplaceDurably,  // As kReplace, and a power cut leaves either the old or the new content.
    kStream,          // Written in place, so that a run that dies leaves most of what it wrote.
  };

  // "-" is standard output. That, devices and pipes are written in place in every mode.
  static absl::StatusOr<OutputFile> Create(const std::string& path, Mode mode = Mode::kReplace);

  OutputFile(OutputFile&&) = default;
  OutputFile& operator=(OutputFile&&) = delete;
  // Without a Commit, a replacement is discarded.
  ~OutputFile();

  // Writes are buffered, and Commit reports the first that failed.
  void Write(absl::string_view bytes);
  // Hands what is buffered to the kernel, where it outlives a crash.
  void Flush();
  // No other call may follow this one.
  absl::Status Commit();

 private:
  struct Closer {
    void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
  };

  OutputFile() = default;

  int OpenReplacement();
  int NameTemporary(absl::FunctionRef<int(const char*)> create);

  std::string path_;    // As the user gave it.
  std::string target_;  // What is replaced, past any symbolic links. Empty when writing in place.
  std::string temporary_;  // The replacement, once it has a name.
  std::unique_ptr<std::FILE, Closer> file_;
  Mode mode_ = Mode::kReplace;
  int error_ = 0;
};

// Creates the file, writes `content` and commits it.
absl::Status WriteFile(const std::string& path, absl::string_view content,
                       OutputFile::Mode mode = OutputFile::Mode::kReplace);

}  // namespace weft
