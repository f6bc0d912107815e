#include "cli/run/junit_file.h"

#include "mad/support/output_file.h"
#include "mad/support/status_macros.h"

namespace weft::cli {

absl::Status WriteJUnit(const std::string& path, const std::vector<traces::JUnitCase>& cases) {
  if (path.empty()) return absl::OkStatus();
  WEFT_RETURN_IF_ERROR(CheckReplacesOnly("a JUnit report", path, traces::StartsLikeJUnit));
  return WriteFile(path, traces::JUnitXml(cases));
}

absl::Status WriteJUnitError(const std::string& path, absl::string_view error,
                             std::vector<traces::JUnitCase> ended) {
  ended.push_back({.file = "weft run",
                   .result = traces::JUnitCase::Result::kError,
                   .message = std::string(error)});
  return WriteJUnit(path, ended);
}

absl::Status MarkJUnitUnfinished(const std::string& path) {
  if (!IsReplacedWhole(path)) return absl::OkStatus();
  return WriteJUnitError(path, "the run did not end: it crashed or was killed");
}

}  // namespace weft::cli
