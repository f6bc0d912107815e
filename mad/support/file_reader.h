// Reads the files that a command or a scenario names, and remembers them.
#pragma once

#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "mad/support/text_file.h"

namespace weft {

// Each path is read from disk once. So a pipe can be read twice, a run sees a file as it was when
// the scenario was checked, and a trace can carry every file that its run needs. To see a file's
// changes, use a new reader.
class FileReader {
 public:
  // The `known` files take the place of those on disk.
  explicit FileReader(FileTexts known = {}) : texts_(std::move(known)) {}

  // Fails as TextFile::Read does.
  absl::StatusOr<TextFile> Read(const std::string& path, TextKind kind);

  // The known files, and those that were read since.
  const FileTexts& texts() const { return texts_; }

 private:
  FileTexts texts_;
};

}  // namespace weft
