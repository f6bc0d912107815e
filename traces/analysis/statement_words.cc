#include "traces/analysis/statement_words.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"

namespace weft::traces {

StatementWords::StatementWords(absl::string_view text) : keys_(1), values_(1) {
  bool is_quoted = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '"') {
      is_quoted = !is_quoted;
    } else if (is_quoted) {
      values_.back() += letter == '\\' && at + 1 < text.size() ? text[++at] : letter;
    } else if (letter == ' ') {
      keys_.emplace_back();
      values_.emplace_back();
    } else if (letter == '=' && keys_.back().empty()) {
      std::swap(keys_.back(), values_.back());
    } else {
      values_.back() += letter;
    }
  }
}

absl::string_view StatementWords::word(size_t index) const {
  return index < keys_.size() && keys_[index].empty() ? absl::string_view(values_[index]) : "";
}

absl::string_view StatementWords::option(absl::string_view key) const {
  const auto found = std::ranges::find_if(
      keys_, [&](const std::string& known) { return absl::EqualsIgnoreCase(known, key); });
  return found == keys_.end() ? "" : absl::string_view(values_[found - keys_.begin()]);
}

}  // namespace weft::traces
