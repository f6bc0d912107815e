#include "sm/config/qos_policy_syntax.h"

#include <array>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "sm/config/conf_values.h"

namespace weft::sm {
namespace {

// A keyword that opens a section or a block, which "end-" and the same keyword closes.
struct QosScope {
  absl::string_view keyword;
  absl::string_view parent;                              // Empty at the top of the file.
  std::vector<QosBlock> QosOutline::*blocks = nullptr;   // Where it is kept, if it is a block.
  std::vector<QosEntry> QosOutline::*entries = nullptr;  // Or else where its entries go, if any.
};

constexpr auto kQosScopes = std::to_array<QosScope>({
    {"port-groups", ""},
    {"port-group", "port-groups", &QosOutline::port_groups},
    {"qos-levels", ""},
    {"qos-level", "qos-levels", &QosOutline::levels},
    {"qos-match-rules", ""},
    {"qos-match-rule", "qos-match-rules", &QosOutline::match_rules},
    {"qos-ulps", "", nullptr, &QosOutline::ulps},
    {"qos-setup", ""},
    {"vlarb-tables", "qos-setup"},
    {"vlarb-scope", "vlarb-tables", nullptr, &QosOutline::setup},
    {"sl2vl-tables", "qos-setup"},
    {"sl2vl-scope", "sl2vl-tables", nullptr, &QosOutline::setup},
});

class QosOutlineReader {
 public:
  explicit QosOutlineReader(const TextFile& file) : file_(file) {}

  absl::StatusOr<QosOutline> Read() && {
    std::string statement;
    int first_line = 1;
    for (const TextLine& line : file_) {
      if (statement.empty()) first_line = line.number;
      absl::StrAppend(&statement, absl::StripAsciiWhitespace(PlainText(line.text)));
      // A description is free text, which may end in a comma.
      const bool goes_on =
          absl::EndsWith(statement, ",") && !absl::StartsWithIgnoreCase(statement, "use");
      if (statement.empty() || goes_on) continue;
      WEFT_RETURN_IF_ERROR(Take(first_line, std::exchange(statement, "")));
    }
    if (!statement.empty()) return file_.Error(first_line, "the file ends after a comma");
    if (open_.empty()) return std::move(outline_);
    const auto& [scope, line] = open_.back();
    return file_.Error(line, absl::StrCat("this lacks its 'end-", scope->keyword, "'"));
  }

 private:
  absl::Status Take(int line, absl::string_view text) {
    const std::string word = absl::AsciiStrToLower(text);
    const absl::string_view within = open_.empty() ? "" : open_.back().first->keyword;
    if (!open_.empty() && word == absl::StrCat("end-", within)) {
      open_.pop_back();
      return absl::OkStatus();
    }
    for (const QosScope& scope : kQosScopes) {
      if (scope.parent != within || scope.keyword != word) continue;
      open_.emplace_back(&scope, line);
      if (scope.blocks != nullptr) (outline_.*scope.blocks).push_back({line});
      return absl::OkStatus();
    }
    const size_t colon = text.find(':');
    std::vector<QosEntry>* const entries = OpenEntries();
    if (entries == nullptr || colon == absl::string_view::npos) {
      return Misplaced(line, text, within);
    }
    entries->push_back({line, std::string(absl::StripAsciiWhitespace(word.substr(0, colon))),
                        std::string(absl::StripAsciiWhitespace(text.substr(colon + 1)))});
    return absl::OkStatus();
  }

  // Null where no entry may stand.
  std::vector<QosEntry>* OpenEntries() {
    if (open_.empty()) return nullptr;
    const QosScope& scope = *open_.back().first;
    if (scope.blocks != nullptr) return &(outline_.*scope.blocks).back().entries;
    return scope.entries != nullptr ? &(outline_.*scope.entries) : nullptr;
  }

  absl::Status Misplaced(int line, absl::string_view text, absl::string_view within) {
    constexpr size_t kShownBytes = 60;
    std::vector<std::string> expected;
    if (OpenEntries() != nullptr) expected.emplace_back("KEY: VALUE");
    for (const QosScope& scope : kQosScopes) {
      if (scope.parent == within) expected.emplace_back(scope.keyword);
    }
    if (!within.empty()) expected.push_back(absl::StrCat("end-", within));
    return file_.Error(line, absl::StrCat("expected '", absl::StrJoin(expected, "' or '"),
                                          "', not '", Printable(text.substr(0, kShownBytes)), "'"));
  }

  const TextFile& file_;
  QosOutline outline_;
  std::vector<std::pair<const QosScope*, int>> open_;  // Each with its line; the outermost first.
};

}  // namespace

absl::StatusOr<QosOutline> ReadQosOutline(const TextFile& file) {
  return QosOutlineReader(file).Read();
}

std::vector<std::string> SplitQosList(absl::string_view value) {
  std::vector<std::string> items(1);
  bool is_quoted = false;
  for (const char c : value) {
    if (c == '"') {
      is_quoted = !is_quoted;
    } else if (c == ',' && !is_quoted) {
      items.emplace_back();
    } else {
      items.back() += c;
    }
  }
  for (std::string& item : items) absl::StripAsciiWhitespace(&item);
  return items;
}

}  // namespace weft::sm
