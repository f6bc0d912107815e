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

}  // namespace weft::scenarios
