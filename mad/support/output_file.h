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

// For an errno: INVALID_ARGUMENT if no such path can be written, and else that errno's code.
absl::Status CannotWrite(absl::string_view path, int error);

// Refuses two outputs that are one file, and one that is an input. An empty path stands for none.
absl::Status CheckOutputs(const std::vector<std::string>& outputs,
                          const std::vector<std::string>& inputs);

// By name, or because the shell has redirected it there.
bool IsStandardOutput(const std::string& path);

// Keeps a file from taking the number of a closed standard stream, and with it that stream's text.
void HoldStandardDescriptors();

class OutputFile {
 public:
  enum class Mode {
    kReplace,  // The path keeps its old content until Commit succeeds.
    kStream,   // Written in place, so that a run that dies leaves most of what it wrote.
  };

  // "-" is standard output. That, devices and pipes are written in place in either mode.
  static absl::StatusOr<OutputFile> Create(const std::string& path, Mode mode = Mode::kReplace);

  OutputFile(OutputFile&&) = default;
  OutputFile& operator=(OutputFile&&) = delete;
  // Without a Commit, a replacement is discarded.
  ~OutputFile();

  // Buffered. Commit reports the first failure.
  void Write(absl::string_view bytes);
  // Hands what is buffered to the kernel, where it outlives a crash.
  void Flush();
  // The last call.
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
  int error_ = 0;
};

// Create, Write and Commit.
absl::Status WriteFile(const std::string& path, absl::string_view content);

}  // namespace weft
