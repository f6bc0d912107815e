#include "sm/config/conf_values.h"

#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "mad/support/text.h"

namespace weft::sm {

std::string PlainText(absl::string_view line) {
  return absl::StrReplaceAll(line.substr(0, line.find('#')), {{"\u00a0", " "}, {"\u200b", " "}});
}

std::vector<absl::string_view> ListOf(absl::string_view value) {
  return absl::StrSplit(value, absl::ByAnyChar(", \t"), absl::SkipEmpty());
}

std::optional<uint64_t> ParseConfNumber(absl::string_view text) {
  if (text.size() < 2 || text[0] != '0' || !absl::ascii_isdigit(text[1])) {
    return ParseNumber(absl::AsciiStrToLower(text));
  }
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, 8);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

}  // namespace weft::sm
