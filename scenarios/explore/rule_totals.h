// How often each rule was judged and excused, over any number of runs.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "scenarios/invariants/rule_count.h"

namespace weft::scenarios {

struct RuleTotal {
  friend bool operator==(const RuleTotal&, const RuleTotal&) = default;

  uint64_t judged = 0;
  uint64_t excused = 0;
};

// The key is the rule's name.
using RuleTotals = std::map<std::string, RuleTotal>;

RuleTotals TotalsOf(const std::vector<RuleCount>& one_run);

void AddTotals(const RuleTotals& more, RuleTotals& sum);

// Returns the names of the rules that judged nothing, and so could not have failed.
std::vector<std::string> NeverJudged(const RuleTotals& totals);

// Returns a table with a line for each rule.
std::string FormatRuleTotals(const RuleTotals& totals);

}  // namespace weft::scenarios
