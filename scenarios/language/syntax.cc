#include "scenarios/language/syntax.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"

namespace weft::scenarios {
namespace {

// A parsed line takes many times the memory of its text, so a scenario has limits of its own.
constexpr size_t kMostScenarioBytes = size_t{64} << 20;
constexpr std::ptrdiff_t kMostScenarioLines = 1'000'000;
constexpr int kMostWordsInLine = 256;

bool EndsValue(char c) { return absl::ascii_isspace(c) || c == '#'; }

// Mail and web pages turn spaces into no-break spaces.
void SkipSpaces(absl::string_view& rest) {
  do {
    rest = absl::StripLeadingAsciiWhitespace(rest);
  } while (absl::ConsumePrefix(&rest, "\xc2\xa0"));
}

// `rest` starts after the backslash.
absl::StatusOr<char> TakeEscape(absl::string_view& rest) {
  if (absl::ConsumePrefix(&rest, "\"")) return '"';
  if (absl::ConsumePrefix(&rest, "\\")) return '\\';
  if (absl::ConsumePrefix(&rest, "n")) return '\n';
  if (absl::ConsumePrefix(&rest, "t")) return '\t';
  if (rest.size() >= 3 && rest[0] == 'x' && absl::ascii_isxdigit(rest[1]) &&
      absl::ascii_isxdigit(rest[2])) {
    const char byte = absl::HexStringToBytes(rest.substr(1, 2))[0];
    rest.remove_prefix(3);
    return byte;
  }
  return absl::InvalidArgumentError(absl::StrCat("unknown escape '\\", Printable(rest.substr(0, 1)),
                                                 R"('; there are \", \\, \n, \t and \xNN)"));
}

// Quoted and bare pieces may follow one another, as in "my switch":3.
absl::Status TakeValue(absl::string_view& rest, proto::Value& value) {
  std::string& text = *value.mutable_text();
  bool in_quotes = false;
  while (!rest.empty()) {
    char c = rest.front();
    if (!in_quotes && (EndsValue(c) || absl::StartsWith(rest, "\xc2\xa0"))) break;
    rest.remove_prefix(1);
    if (c == '"') {
      in_quotes = !in_quotes;
      value.set_quoted(true);
      continue;
    }
    if (c == '\\' && in_quotes) {
      WEFT_ASSIGN_OR_RETURN(c, TakeEscape(rest));
    }
    text.push_back(c);
  }
  if (in_quotes) return absl::InvalidArgumentError("a quotation mark is not closed");
  if (!value.quoted() && Printable(text) != text) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", Printable(text), "' has bytes that may stand only in quotes"));
  }
  return absl::OkStatus();
}

absl::Status TakeOption(absl::string_view key, absl::string_view& rest,
                        proto::Statement& statement) {
  if (key.empty())
    return absl::InvalidArgumentError("write key=value with no space before the '='");
  const std::string lower_key = absl::AsciiStrToLower(key);
  if (Printable(lower_key) != lower_key) {
    return absl::InvalidArgumentError(absl::StrCat("'", Printable(key), "' is not a key"));
  }
  const auto& options = statement.options();
  if (std::any_of(options.begin(), options.end(),
                  [&](const proto::Option& option) { return option.key() == lower_key; })) {
    return absl::InvalidArgumentError(absl::StrCat(lower_key, "= is given twice"));
  }
  proto::Option& option = *statement.add_options();
  option.set_key(lower_key);
  WEFT_RETURN_IF_ERROR(TakeValue(rest, *option.mutable_value()));
  if (option.value().text().empty() && !option.value().quoted()) {
    return absl::InvalidArgumentError(
        absl::StrCat(lower_key, "= has no value; write it with no space after the '='"));
  }
  return absl::OkStatus();
}

std::string PrintValue(const proto::Value& value) {
  return value.quoted() ? Quoted(value.text()) : value.text();
}

}  // namespace

absl::StatusOr<proto::Statement> ParseStatement(absl::string_view line) {
  proto::Statement statement;
  for (SkipSpaces(line); !line.empty() && line.front() != '#'; SkipSpaces(line)) {
    if (statement.words_size() + statement.options_size() == kMostWordsInLine) {
      return absl::InvalidArgumentError(
          absl::StrCat("the line has more than the limit of ", kMostWordsInLine, " words"));
    }
    const size_t stop = std::min(line.find_first_of("=\"# \t\v\f\r\n"), line.find("\xc2\xa0"));
    if (stop != absl::string_view::npos && line[stop] == '=') {
      const absl::string_view key = line.substr(0, stop);
      line.remove_prefix(stop + 1);
      WEFT_RETURN_IF_ERROR(TakeOption(key, line, statement));
      continue;
    }
    proto::Value& word = *statement.add_words();
    WEFT_RETURN_IF_ERROR(TakeValue(line, word));
    if (!statement.options().empty() && !absl::StartsWith(absl::StripAsciiWhitespace(line), "=")) {
      return absl::InvalidArgumentError(absl::StrCat(
          "'", Printable(word.text()),
          "' follows a key=value; words come first, and a value with spaces needs quotes"));
    }
  }
  if (statement.words().empty() && !statement.options().empty()) {
    return absl::InvalidArgumentError("a statement starts with a word, such as 'connect'");
  }
  statement.set_comment(std::string(absl::StripTrailingAsciiWhitespace(line)));
  return statement;
}

absl::StatusOr<proto::Scenario> ParseScenario(const TextFile& file) {
  if (file.text().size() > kMostScenarioBytes ||
      std::ranges::count(file.text(), '\n') > kMostScenarioLines) {
    return file.Error(1, absl::StrCat("a scenario may have at most ", kMostScenarioLines,
                                      " lines and ", kMostScenarioBytes >> 20, " MiB"));
  }
  proto::Scenario scenario;
  for (const TextLine& line : file) {
    absl::StatusOr<proto::Statement> statement = ParseStatement(line.text);
    if (!statement.ok()) return file.Error(line.number, statement.status().message());
    statement->set_line(line.number);
    *scenario.add_statements() = *std::move(statement);
  }
  return scenario;
}

std::string PrintStatement(const proto::Statement& statement) {
  std::string text;
  for (const proto::Value& word : statement.words()) {
    absl::StrAppend(&text, text.empty() ? "" : " ", PrintValue(word));
  }
  for (const proto::Option& option : statement.options()) {
    absl::StrAppend(&text, " ", option.key(), "=", PrintValue(option.value()));
  }
  return text;
}

std::string PrintScenario(const proto::Scenario& scenario) {
  std::string text;
  for (const proto::Statement& statement : scenario.statements()) {
    const bool has_both = !statement.words().empty() && !statement.comment().empty();
    absl::StrAppend(&text, PrintStatement(statement), has_both ? "  " : "", statement.comment(),
                    "\n");
  }
  return text;
}

bool HasWord(const proto::Statement& statement, int index, absl::string_view word) {
  return index < statement.words_size() &&
         absl::EqualsIgnoreCase(statement.words(index).text(), word);
}

}  // namespace weft::scenarios
