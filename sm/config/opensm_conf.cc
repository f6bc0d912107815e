#include "sm/config/opensm_conf.h"

#include <algorithm>
#include <optional>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "mad/support/text.h"
#include "sm/config/conf_values.h"
#include "sm/config/option_setters.h"

namespace weft::sm {
namespace {

// The longest vendor's file has a few hundred. More means that it is some other kind of file.
constexpr size_t kMostUnknownOptions = 2000;

struct ConfLine {
  std::string name;
  absl::string_view value;
};

std::optional<ConfLine> SplitConfLine(absl::string_view line) {
  const std::string name = absl::AsciiStrToLower(line.substr(0, line.find_first_of(" \t=")));
  if (name.empty() ||
      !std::ranges::all_of(name, [](char c) { return c == '_' || absl::ascii_isalnum(c); })) {
    return std::nullopt;
  }
  absl::string_view value = absl::StripLeadingAsciiWhitespace(line.substr(name.size()));
  if (absl::ConsumePrefix(&value, "=")) value = absl::StripLeadingAsciiWhitespace(value);
  if (value.size() >= 2 && (value[0] == '"' || value[0] == '\'') && value.back() == value[0]) {
    value = value.substr(1, value.size() - 2);
  }
  return ConfLine{name, value};
}

// Whether `name` is `known` with a slip of two letters at most, or with a word left off. A looser
// test would take many of a vendor's additions for typos.
bool IsTypoOf(absl::string_view name, absl::string_view known) {
  if (name.size() >= 4 && absl::StrContains(known, name)) return true;
  while (!name.empty() && !known.empty() && name.front() == known.front()) {
    name.remove_prefix(1);
    known.remove_prefix(1);
  }
  while (!name.empty() && !known.empty() && name.back() == known.back()) {
    name.remove_suffix(1);
    known.remove_suffix(1);
  }
  return name.size() <= 2 && known.size() <= 2;
}

std::string HintForTypo(const std::string& name, std::vector<std::string> known) {
  std::erase_if(known, [&](const std::string& option) { return !IsTypoOf(name, option); });
  return DidYouMean(name, known);
}

}  // namespace

absl::Status ParseOpenSmConf(const TextFile& file, Configuration& configuration) {
  OptionSetters setters(configuration);
  const std::vector<std::string> known = setters.Names();
  std::set<std::string> unknown;
  std::vector<std::string> additions;
  for (const TextLine& line : file) {
    const std::string plain = PlainText(line.text);
    const absl::string_view text = absl::StripAsciiWhitespace(plain);
    if (text.empty()) continue;
    const std::optional<ConfLine> option = SplitConfLine(text);
    if (!option) {
      return file.Error(line.number, absl::StrCat("expected an option and its value, as in 'lmc 2'",
                                                  ", not '", Printable(text), "'"));
    }
    configuration.opensm_conf = file.name();
    const Origin origin{absl::StrCat(Printable(file.name()), ":", line.number), file.name()};
    absl::Status status = setters.Set(option->name, option->value, origin);
    if (status.ok()) continue;
    if (!absl::IsNotFound(status)) return status;
    if (absl::EqualsIgnoreCase(option->value, kUnsetValue)) continue;
    if (!unknown.insert(option->name).second) continue;
    if (unknown.size() > kMostUnknownOptions) {
      return file.Error(line.number, "so many names are unknown that this is no opensm.conf");
    }
    if (const std::string hint = HintForTypo(option->name, known); hint.empty()) {
      additions.push_back(option->name);
    } else {
      configuration.warnings.push_back(
          absl::StrCat(origin.place, ": the unknown option '", option->name, "' is ignored", hint));
    }
  }
  if (!additions.empty()) {
    configuration.warnings.push_back(absl::StrCat(
        Printable(file.name()), ": these are not options of stock OpenSM, and are ignored: ",
        absl::StrJoin(additions, ", ")));
  }
  return absl::OkStatus();
}

}  // namespace weft::sm
