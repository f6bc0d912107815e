#include "fabric/topology/line_scanner.h"

#include <algorithm>
#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"

namespace weft::fabric {
namespace {

// Mail programs and web pages turn spaces into these.
constexpr absl::string_view kNoBreakSpace = "\xc2\xa0";

}  // namespace

absl::string_view LineScanner::rest() {
  do {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
  } while (absl::ConsumePrefix(&rest_, kNoBreakSpace));
  return rest_;
}

absl::string_view WithoutBlanks(absl::string_view text) {
  text = LineScanner(text).rest();
  do {
    text = absl::StripTrailingAsciiWhitespace(text);
  } while (absl::ConsumeSuffix(&text, kNoBreakSpace));
  return text;
}

bool LineScanner::Take(absl::string_view literal) {
  if (!absl::StartsWithIgnoreCase(rest(), literal)) return false;
  rest_.remove_prefix(literal.size());
  return true;
}

absl::string_view LineScanner::TakeLetters() {
  const absl::string_view text = rest();
  return TakePrefix(std::ranges::find_if_not(text, absl::ascii_isalpha) - text.begin());
}

absl::string_view LineScanner::TakeWord() {
  const absl::string_view text = rest();
  const auto is_blank = [](char c) { return c == ' ' || c == '\t'; };
  const absl::string_view word =
      text.substr(0, std::ranges::find_if(text, is_blank) - text.begin());
  return TakePrefix(std::min(word.size(), word.find(kNoBreakSpace)));
}

std::optional<uint64_t> LineScanner::TakeDecimal() { return TakeNumber(0, 10); }

std::optional<uint64_t> LineScanner::TakeHex() {
  return TakeNumber(absl::StartsWithIgnoreCase(rest(), "0x") ? 2 : 0, 16);
}

std::optional<absl::string_view> LineScanner::TakeBetween(char open, char close) {
  if (done() || rest_.front() != open) return std::nullopt;
  return TakeEnclosed(rest_.find(close, 1));
}

std::optional<absl::string_view> LineScanner::TakeDescription(char quote) {
  if (done() || rest_.front() != quote) return std::nullopt;
  return TakeEnclosed(rest_.rfind(quote));
}

absl::string_view LineScanner::TakePrefix(size_t length) {
  const absl::string_view prefix = rest_.substr(0, length);
  rest_.remove_prefix(length);
  return prefix;
}

std::optional<uint64_t> LineScanner::TakeNumber(size_t prefix_length, int base) {
  const absl::string_view text = rest();
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin() + prefix_length, text.end(), value, base);
  if (error != std::errc()) return std::nullopt;
  rest_.remove_prefix(end - text.begin());
  return value;
}

std::optional<absl::string_view> LineScanner::TakeEnclosed(size_t close_at) {
  if (close_at == 0 || close_at == absl::string_view::npos) return std::nullopt;
  return TakePrefix(close_at + 1).substr(1, close_at - 1);
}

}  // namespace weft::fabric
