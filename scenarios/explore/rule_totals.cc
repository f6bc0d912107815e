#include "scenarios/explore/rule_totals.h"

#include "absl/strings/str_format.h"
#include "mad/support/text.h"

namespace weft::scenarios {

RuleTotals TotalsOf(const std::vector<RuleCount>& one_run) {
  RuleTotals totals;
  for (const RuleCount& count : one_run) {
    RuleTotal& total = totals[std::string(count.name)];
    total.judged += count.judged;
    total.excused += count.excused;
  }
  return totals;
}

void AddTotals(const RuleTotals& more, RuleTotals& sum) {
  for (const auto& [name, total] : more) {
    RuleTotal& ours = sum[name];
    ours.judged += total.judged;
    ours.excused += total.excused;
  }
}

std::vector<std::string> NeverJudged(const RuleTotals& totals) {
  std::vector<std::string> names;
  for (const auto& [name, total] : totals) {
    if (total.judged == 0) names.push_back(name);
  }
  return names;
}

std::string FormatRuleTotals(const RuleTotals& totals) {
  std::string text = absl::StrFormat("%-40s %12s %12s\n", "rule", "judged", "excused");
  for (const auto& [name, total] : totals) {
    absl::StrAppendFormat(&text, "%-40s %12d %12d\n", Printable(name), total.judged, total.excused);
  }
  absl::StrAppendFormat(&text, "%d of %d never judged\n\n", NeverJudged(totals).size(),
                        totals.size());
  return text;
}

}  // namespace weft::scenarios
