// Runs tasks in copies of this process. Each starts from the state that the caller has now, so its
// result depends neither on the other tasks nor on the number of jobs.
#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "cli/json.h"

namespace weft::cli {

// Returns what `task` gives for each index below `count`. Fails if a process cannot be started, or
// dies. A long run shows its progress on standard error, where `plural` says what the tasks are.
// REQUIRES: this process has one thread, and no other child.
absl::StatusOr<std::vector<Json>> RunForked(size_t count, absl::string_view plural, int jobs,
                                            absl::FunctionRef<Json(size_t)> task);

}  // namespace weft::cli
