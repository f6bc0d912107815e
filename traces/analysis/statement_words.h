// A statement's text taken apart, for those who have a trace and not its scenario.
#pragma once

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace weft::traces {

class StatementWords {
 public:
  // `text` is as a StatementRun has it.
  explicit StatementWords(absl::string_view text);

  // The words that are no options, from the verb on. Empty past the last.
  absl::string_view word(size_t index) const;
  // Empty if it has no such option.
  absl::string_view option(absl::string_view key) const;
  // Every word and every option's value. Quotes are taken off.
  const std::vector<std::string>& values() const { return values_; }

 private:
  std::vector<std::string> keys_;  // Empty for a word.
  std::vector<std::string> values_;
};

}  // namespace weft::traces
