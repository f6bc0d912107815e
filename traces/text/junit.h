// Results in the JUnit XML that CI servers read.
#pragma once

#include <string>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace weft::traces {

// The strings may hold any bytes.
struct JUnitCase {
  enum class Result {
    kPassed,
    kFailed,  // An expectation or an invariant did not hold.
    kError,   // The case could not be run to its end, so it has no verdict.
  };

  std::string file;
  std::string title;
  Result result = Result::kError;
  std::string message;  // Says why it did not pass.
  double real_seconds = 0;
};

// Returns a whole, well-formed document.
std::string JUnitXml(absl::Span<const JUnitCase> cases);

// Whether a file that starts with `start` is JUnit XML, ours or another tool's.
bool StartsLikeJUnit(absl::string_view start);

}  // namespace weft::traces
