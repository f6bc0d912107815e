// What failures have in common when one defect is behind them.
#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace weft::scenarios {

// Returns one line: `failure` without its place, names, times and numbers.
std::string CauseOf(absl::string_view failure);

// Returns a file name for `cause`, with no extension: its first words, and a hash that tells it
// from others.
std::string FileNameOf(absl::string_view cause);

// Whether it is an expectation or a call that failed, and not an invariant or the process.
bool IsFailureOfALine(absl::string_view failure);

}  // namespace weft::scenarios
