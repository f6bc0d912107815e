#include "scenarios/explore/fault_lines.h"

#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "mad/match.h"

namespace weft::scenarios {
namespace {

// Favours the ends of the field's range and the first QPNs.
std::string AnyValue(Draft& draft, const mad::FieldSpec& field) {
  if (field.notation == mad::Notation::kGid) return draft.OneOf({"::", "fe80::bad", "ff12::1"});
  if (field.notation == mad::Notation::kBytes) return "hex:ff";
  const uint64_t all_ones = ~uint64_t{0} >> (64 - field.bit_width);
  const std::vector<uint64_t> values = {0, 1, 2, 0x40, 0x41, all_ones, draft.random().Next()};
  return absl::StrFormat("%#x", draft.OneOf(values) & all_ones);
}

// No SM can tell a plausible lie in an SMP's data from the truth. So what changes in an SMP is the
// status of an answer, or what a trap says.
std::string AnyChanges(Draft& draft, const std::string& type) {
  if (absl::StartsWith(type, "SubnGetResp.")) {
    return " set.mad.status=" + draft.OneOf({"1", "0xc", "0x1c"});
  }
  const bool is_smp = absl::StartsWith(type, "Subn") && !absl::StartsWith(type, "SubnAdm");
  const absl::StatusOr<mad::MadType> parsed = mad::MadType::Parse(type);
  if (!parsed.ok() || (is_smp && type != "SubnTrap.Notice")) return "";
  std::string changes;
  for (uint64_t left = draft.random().Between(1, 3); left > 0; --left) {
    const mad::FieldSpec& field = draft.OneOf(parsed->fields());
    const std::string key = absl::StrCat(" set.", field.name, "=");
    if (!absl::StrContains(changes, key)) changes += key + AnyValue(draft, field);
  }
  return changes;
}

}  // namespace

// An SMP is tried four times, and a CM message sixteen.
std::string AnyCount(Draft& draft) {
  return draft.OneOf({"", "", "", " count=2", " count=4", " count=16", " count=all",
                      " count=200 chance=20%", " count=200 chance=50%"});
}

std::string AnyRewrite(Draft& draft, const std::string& type, const std::string& conditions) {
  const std::string changes = AnyChanges(draft, type);
  if (changes.empty()) return "";
  // An answer that is always turned back into a question goes round for as long as the run lasts.
  const bool may_circle = absl::StrContains(changes, "mad.method");
  return absl::StrCat("rewrite ", type, conditions, changes,
                      absl::StrReplaceAll(AnyCount(draft), {{"all", may_circle ? "1000" : "all"}}),
                      " optional=1");
}

std::string LineFor(const char* pattern, const std::string& victim) {
  return absl::StrReplaceAll(pattern, {{"$0", victim}});
}

}  // namespace weft::scenarios
