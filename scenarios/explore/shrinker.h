// Makes a failing scenario as short and plain as it can be while it still fails in the same way.
#pragma once

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "scenarios/runner/plan.h"

namespace weft::scenarios {

// Drops lines and options, shrinks the fabric, moves actions to lower nodes, and lowers counts and
// times, until none of these keeps `still_fails` true. The result depends on nothing but its
// answers.
Plan Shrink(Plan failing, absl::FunctionRef<bool(const Plan&)> still_fails);

// The same for fault lines alone. A line that is dropped becomes empty, so each keeps its index.
std::vector<std::string> ShrinkLines(
    std::vector<std::string> lines,
    absl::FunctionRef<bool(const std::vector<std::string>&)> still_fails);

// Shrinks the lines that the search has added to a scenario, and leaves the others as they are.
Plan ShrinkAddedLines(Plan failing, absl::FunctionRef<bool(const Plan&)> still_fails);

}  // namespace weft::scenarios
