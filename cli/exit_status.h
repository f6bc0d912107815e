// What `weft` returns, and how it reports an error.
#pragma once

#include "absl/status/statusor.h"

namespace weft::cli {

enum class ExitStatus {
  kPassed = 0,
  kFailed = 1,    // An expectation or invariant failed, or the subnet did not come up.
  kBadInput = 2,  // Usage, or a file's content.
  kLacking = 3,   // The environment lacks something: a device, a permission, memory, disk space.
};

// Prints `error` on standard error, and with `json` also as an object on standard output.
ExitStatus Report(const absl::Status& error, bool json);
inline ExitStatus OrReport(const absl::StatusOr<ExitStatus>& status, bool json = false) {
  return status.ok() ? *status : Report(status.status(), json);
}

}  // namespace weft::cli
