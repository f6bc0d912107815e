// A file that is being written, whose first error is kept until it is closed.
#pragma once

#include <cstdio>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace weft::traces {

// Errors name the file and the cause. Their code is INVALID_ARGUMENT if the path is at fault,
// PERMISSION_DENIED, or UNAVAILABLE for the rest, such as a full disk.
class OutputFile {
 public:
  // Creates or empties the file at `path`.
  static absl::StatusOr<OutputFile> Create(const std::string& path);

  // These do nothing after an error, or once the file is closed.
  void Write(absl::string_view bytes);
  void Flush();

  absl::Status Close();

 private:
  struct Closer {
    void operator()(std::FILE* file) const;
  };

  OutputFile(std::string path, std::FILE* file);

  std::string path_;
  std::unique_ptr<std::FILE, Closer> file_;
  absl::Status status_;
};

// Makes `content` the whole of the file at `path`.
absl::Status WriteFile(const std::string& path, absl::string_view content);

}  // namespace weft::traces
