// The one reader of users' text files: topologies, scenarios, tables, logs and configuration. It
// undoes what saving did to them: gzip, an encoding that a byte order mark declares, CRLF and CR
// line ends, and a missing final newline. Other bytes stay as they are.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace weft {

// Returns INVALID_ARGUMENT, as "FILE:LINE: CAUSE".
// REQUIRES: users' text within `cause` has been made Printable.
absl::Status LineError(absl::string_view file, int line, absl::string_view cause);

enum class TextKind {
  // A dump, a log or a scenario, which people copy from terminals and mail. What pasted_text.h
  // lists is removed.
  kPasted,
  // A file that configures a subnet. Every line counts as it is written, since a line that was
  // dropped or unquoted by mistake would change a live fabric.
  kConfiguration,
};

struct TextLine {
  int number = 1;
  absl::string_view text;  // Without its newline. Valid until the TextFile is moved or destroyed.
};

// A range of lines: for (const TextLine& line : file).
class TextFile {
 public:
  static constexpr size_t kMaxBytes = size_t{256} << 20;  // After decompression.
  static constexpr size_t kMaxLines = 16'000'000;
  static constexpr size_t kMaxLineBytes = size_t{64} << 10;

  class Iterator {
   public:
    explicit Iterator(absl::string_view rest) : rest_(rest) {}

    TextLine operator*() const { return {number_, rest_.substr(0, rest_.find('\n'))}; }
    Iterator& operator++() {
      rest_.remove_prefix(rest_.find('\n') + 1);
      ++number_;
      return *this;
    }
    bool operator==(const Iterator& other) const { return rest_.size() == other.rest_.size(); }

   private:
    absl::string_view rest_;
    int number_ = 1;
  };

  // "-" is standard input. Every error is INVALID_ARGUMENT and names the file.
  static absl::StatusOr<TextFile> Read(const std::string& path, TextKind kind = TextKind::kPasted,
                                       size_t max_bytes = kMaxBytes);
  // `name` stands for the file in messages.
  static absl::StatusOr<TextFile> FromMemory(std::string name, std::string bytes,
                                             TextKind kind = TextKind::kPasted,
                                             size_t max_bytes = kMaxBytes);

  const std::string& name() const { return name_; }
  // Each line ends in "\n" and has the number that it has in the file.
  const std::string& text() const { return text_; }

  Iterator begin() const { return Iterator(text_); }
  Iterator end() const { return Iterator(absl::string_view(text_).substr(text_.size())); }

  absl::Status Error(int line, absl::string_view cause) const {
    return LineError(name_, line, cause);
  }

 private:
  TextFile(std::string name, std::string text) : name_(std::move(name)), text_(std::move(text)) {}

  std::string name_;
  std::string text_;
};

// Returns the bytes of a file, unpacked if it is gzipped, for TextFile::FromMemory.
absl::StatusOr<std::string> ReadUnpacked(const std::string& path,
                                         size_t max_bytes = TextFile::kMaxBytes);

// Returns how messages name the file at `path`.
std::string NameInMessages(const std::string& path);

// The contents of files, by path.
using FileTexts = std::map<std::string, std::string>;

}  // namespace weft
