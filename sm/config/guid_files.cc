#include "sm/config/guid_files.h"

#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "sm/config/conf_values.h"

namespace weft::sm {
namespace {

absl::StatusOr<Guid> GuidOfLine(const TextFile& file, int line, absl::string_view word) {
  if (const std::optional<uint64_t> guid = ParseConfNumber(word)) return Guid(*guid);
  return file.Error(line,
                    absl::StrCat("'", Printable(word), "' is no GUID, such as 0x0002c90300000004"));
}

std::optional<LidRange> ParseLidRange(absl::Span<const absl::string_view> words) {
  if (words.size() != 3) return std::nullopt;
  const std::optional<uint64_t> guid = ParseConfNumber(words[0]);
  const uint64_t first = ParseConfNumber(words[1]).value_or(UINT64_MAX);
  const uint64_t last = ParseConfNumber(words[2]).value_or(UINT64_MAX);
  if (!guid || first > UINT16_MAX || last > UINT16_MAX) return std::nullopt;
  return LidRange{Guid(*guid), Lid(first), Lid(last)};
}

}  // namespace

absl::StatusOr<std::vector<Guid>> ParseGuidList(const TextFile& file) {
  std::vector<Guid> guids;
  for (const TextLine& line : file) {
    const std::string text = PlainText(line.text);
    const std::vector<absl::string_view> words = ListOf(text);
    if (words.empty()) continue;
    WEFT_ASSIGN_OR_RETURN(guids.emplace_back(), GuidOfLine(file, line.number, words.front()));
  }
  return guids;
}

absl::StatusOr<std::map<Guid, std::string>> ParseNodeNameMap(const TextFile& file) {
  std::map<Guid, std::string> names;
  for (const TextLine& line : file) {
    const std::string plain = PlainText(line.text);
    const absl::string_view text = absl::StripAsciiWhitespace(plain);
    if (text.empty()) continue;
    const absl::string_view word = text.substr(0, text.find_first_of(" \t"));
    WEFT_ASSIGN_OR_RETURN(const Guid guid, GuidOfLine(file, line.number, word));
    absl::string_view name = absl::StripLeadingAsciiWhitespace(text.substr(word.size()));
    absl::ConsumePrefix(&name, "\"");
    name = name.substr(0, name.find('"'));
    if (!name.empty()) names.emplace(guid, name);
  }
  return names;
}

std::vector<LidRange> ParseGuid2Lid(const TextFile& file, std::vector<std::string>& warnings) {
  std::vector<LidRange> ranges;
  int first_bad_line = 0;
  size_t bad_lines = 0;
  for (const TextLine& line : file) {
    const std::string text = PlainText(line.text);
    const std::vector<absl::string_view> words = ListOf(text);
    if (words.empty()) continue;
    if (const std::optional<LidRange> range = ParseLidRange(words)) {
      ranges.push_back(*range);
    } else if (bad_lines++ == 0) {
      first_bad_line = line.number;
    }
  }
  if (bad_lines > 0) {
    const std::string cause = absl::StrCat("expected a port GUID, its first LID and its last; ",
                                           bad_lines, " such line(s) are passed over");
    warnings.emplace_back(file.Error(first_bad_line, cause).message());
  }
  return ranges;
}

std::string FormatGuid2Lid(absl::Span<const LidRange> ranges) {
  std::string text;
  for (const LidRange& range : ranges) {
    // OpenSM ends an entry at an empty line.
    absl::StrAppendFormat(&text, "0x%016x 0x%04x 0x%04x\n\n", range.port.value(),
                          range.first.value(), range.last.value());
  }
  return text;
}

}  // namespace weft::sm
