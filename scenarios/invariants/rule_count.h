// How often a rule was put to the test in a run. One that never is cannot fail.
#pragma once

#include <cstdint>

#include "absl/strings/string_view.h"

namespace weft::scenarios {

struct RuleCount {
  absl::string_view name;  // A constant, such as "cm_answers_repeats".
  uint64_t judged = 0;     // It held, or it was reported as broken.
  uint64_t excused = 0;    // It did not hold or could not be told, and a fault accounts for that.
};

}  // namespace weft::scenarios
