// The one reader of users' text files: topologies, scenarios, tables and configuration. It undoes
// what saving and sending did to them: gzip, UTF-16 and UTF-32, byte order marks, CRLF and CR line
// ends, a missing final newline, and what pasted_text.h lists. Other bytes stay as they are.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace weft {

// INVALID_ARGUMENT, as "FILE:LINE: CAUSE". Users' text within `cause` must be Printable already.
absl::Status LineError(absl::string_view file, int line, absl::string_view cause);

struct TextLine {
  int number = 1;
  absl::string_view text;  // Without its newline. Valid until the TextFile is moved or destroyed.
};

// A range of lines: for (const TextLine& line : file).
class TextFile {
 public:
  static constexpr size_t kMaxBytes = size_t{256} << 20;  // After decompression.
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
  static absl::StatusOr<TextFile> Read(const std::string& path, size_t max_bytes = kMaxBytes);
  // `name` stands for the file in messages.
  static absl::StatusOr<TextFile> FromMemory(std::string name, std::string bytes,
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

using FileTexts = std::map<std::string, std::string>;  // By path.

// While it lives, TextFile::Read on this thread takes a file from `texts` if it is there, and adds
// it if it is not. That is how a scenario gathers the files that it names, and those that they
// name.
class FileCache {
 public:
  explicit FileCache(FileTexts& texts);
  FileCache(const FileCache&) = delete;
  FileCache& operator=(const FileCache&) = delete;
  ~FileCache();

 private:
  FileTexts* const outer_;
};

}  // namespace weft
