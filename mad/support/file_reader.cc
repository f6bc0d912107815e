#include "mad/support/file_reader.h"

#include "mad/support/status_macros.h"

namespace weft {

absl::StatusOr<TextFile> FileReader::Read(const std::string& path, TextKind kind) {
  if (!texts_.contains(path)) {
    WEFT_ASSIGN_OR_RETURN(std::string bytes, ReadUnpacked(path));
    texts_.emplace(path, std::move(bytes));
  }
  return TextFile::FromMemory(NameInMessages(path), texts_.at(path), kind);
}

}  // namespace weft
