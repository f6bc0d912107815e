// The `rules` of `weft run --json` and `weft explore --json`.
#pragma once

#include "cli/json.h"
#include "scenarios/explore/rule_totals.h"

namespace weft::cli {

inline Json RulesToJson(const scenarios::RuleTotals& totals) {
  Json rules = Json::object();
  for (const auto& [name, total] : totals) {
    rules[name] = {{"judged", total.judged}, {"excused", total.excused}};
  }
  return rules;
}

}  // namespace weft::cli
