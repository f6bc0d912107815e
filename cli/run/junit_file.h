// The file of `weft run --junit`. CI servers read it whatever the exit status was, so however the
// command ends, the file must not hold the passes of an earlier run.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "traces/text/junit.h"

namespace weft::cli {

// Each of these does nothing for an empty path, and refuses to replace a file of another kind.

absl::Status WriteJUnit(const std::string& path, const std::vector<traces::JUnitCase>& cases);

// Writes the cases that have ended, and one more that holds `error`.
absl::Status WriteJUnitError(const std::string& path, absl::string_view error,
                             std::vector<traces::JUnitCase> ended = {});

// Writes an error that stays if the process is killed or crashes. A pipe or a device is left alone,
// since it can take only one document.
absl::Status MarkJUnitUnfinished(const std::string& path);

}  // namespace weft::cli
