#include "mad/support/pasted_text.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace weft {
namespace {

constexpr size_t kNowhere = absl::string_view::npos;
constexpr absl::string_view kDigits = "0123456789";

// Returns the length of the colour, mode or title code at the start of `text`, or 0. Other codes
// may be part of a user's text, and stay.
size_t LengthOfTerminalCode(absl::string_view text) {
  if (absl::StartsWith(text, "\x1b]0;")) return text.find('\a') + 1;
  if (!absl::StartsWith(text, "\x1b[")) return 0;
  const bool is_mode = absl::StartsWith(text, "\x1b[?");
  const size_t end = text.find_first_not_of("0123456789;", is_mode ? 3 : 2);
  return end != kNowhere && absl::StrContains(is_mode ? "hl" : "mK", text[end]) ? end + 1 : 0;
}

std::string WithoutTerminalCodes(absl::string_view line) {
  std::string plain;
  for (size_t start = 0; (start = line.find('\x1b')) != kNowhere;) {
    const size_t length = LengthOfTerminalCode(line.substr(start));
    absl::StrAppend(&plain, line.substr(0, length != 0 ? start : start + 1));
    line.remove_prefix(start + std::max<size_t>(length, 1));
    // Readline returns the carriage as it hands the terminal to a command.
    if (plain.empty()) absl::ConsumePrefix(&line, "\r");
  }
  return plain.append(line.data(), line.size());
}

absl::string_view WithoutMailQuoting(absl::string_view line) {
  const size_t marker = line.substr(0, line.find_first_not_of("> \t")).rfind('>');
  return marker == kNowhere ? line : absl::StripPrefix(line.substr(marker + 1), " ");
}

// Recognises "$ ", "bash-5.2# ", "me@head:~/x$ " or "[me@head x]# ". A bare "# " is a comment
// anyway.
bool IsPrompt(absl::string_view line) {
  const size_t close = absl::StartsWith(line, "[") ? line.find(']') : 0;
  if (close == kNowhere) return false;
  absl::string_view prompt = line.substr(0, line.find_first_of(" \t", close));
  if (prompt == "$") return true;
  if (!absl::ConsumeSuffix(&prompt, "$") && !absl::ConsumeSuffix(&prompt, "#")) return false;
  return prompt.find_first_of("=\"#;") == kNowhere &&
         (absl::StrContains(prompt, '@') || absl::StrContains(prompt, "sh-"));
}

// Recognises "[1] 23456" or "[1]+  Done".
bool IsJobNotice(absl::string_view line) {
  if (!absl::ConsumePrefix(&line, "[")) return false;
  line.remove_prefix(std::min(line.find_first_not_of(kDigits), line.size()));
  if (absl::StartsWith(line, "]+ ") || absl::StartsWith(line, "]- ")) return true;
  return absl::ConsumePrefix(&line, "] ") && line.find_first_not_of(kDigits) == kNowhere;
}

bool IsChatter(absl::string_view line) {
  line = absl::StripAsciiWhitespace(line);
  return IsPrompt(line) || IsJobNotice(line) || absl::StartsWith(line, "ibwarn: ") ||
         absl::StartsWith(line, "Script started on ") || absl::StartsWith(line, "Script done on ");
}

}  // namespace

std::string AsBeforePasting(absl::string_view line) {
  const std::string plain = WithoutTerminalCodes(line);
  const absl::string_view text = WithoutMailQuoting(plain);
  return IsChatter(text) ? "" : std::string(text);
}

}  // namespace weft
