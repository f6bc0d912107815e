// Results in the JUnit XML that CI servers read.
#pragma once

#include <string>

#include "absl/types/span.h"

namespace weft::traces {

// The strings may hold any bytes.
struct JUnitCase {
  std::string file;
  std::string title;
  bool passed = false;
  std::string failure;
  double simulated_seconds = 0;
};

// A whole, well-formed document.
std::string JUnitXml(absl::Span<const JUnitCase> cases);

}  // namespace weft::traces
