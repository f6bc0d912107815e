// Takes the tokens of a topology file's line from left to right. Any blanks may stand between them.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/strings/string_view.h"

namespace weft::fabric {

// A call that does not find its token takes nothing but blanks.
class LineScanner {
 public:
  explicit LineScanner(absl::string_view line) : rest_(line) {}

  // What is left, from its first token on.
  absl::string_view rest();
  bool done() { return rest().empty(); }

  // In either case.
  bool Take(absl::string_view literal);
  // Letters only, and anything up to a blank. Empty if there is none.
  absl::string_view TakeLetters();
  absl::string_view TakeWord();
  std::optional<uint64_t> TakeDecimal();
  // With or without 0x.
  std::optional<uint64_t> TakeHex();
  // What lies between `open` and the next `close`.
  std::optional<absl::string_view> TakeBetween(char open, char close);
  // What lies between `quote` and the last one of the line. The tools print descriptions with no
  // escapes, so those may hold quotes.
  std::optional<absl::string_view> TakeDescription(char quote);

 private:
  absl::string_view TakePrefix(size_t length);
  std::optional<uint64_t> TakeNumber(size_t prefix_length, int base);
  std::optional<absl::string_view> TakeEnclosed(size_t close_at);

  absl::string_view rest_;
};

// Without the blanks at both ends, no-break spaces included.
absl::string_view WithoutBlanks(absl::string_view text);

}  // namespace weft::fabric
