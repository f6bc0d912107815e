#include "scenarios/invariants/verdicts.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace weft::scenarios {

void Rule::Break(const mad::Event& event, absl::string_view problem) {
  Break(absl::StrCat(problem, "\n  ", verdicts_.formatter_.Line(event)), event.id);
}

void Rule::Break(absl::string_view problem, mad::EventId blamed) {
  ++count_.judged;
  if (verdicts_.violation_) return;
  const size_t end = std::min(problem.find('\n'), problem.size());
  verdicts_.violation_ = {
      absl::StrCat(problem.substr(0, end), " (rule ", name(), ")", problem.substr(end)), blamed};
}

}  // namespace weft::scenarios
