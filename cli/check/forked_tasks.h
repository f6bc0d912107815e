// Runs tasks in copies of this process. Each starts from the state that the caller has now, so its
// result depends neither on the other tasks nor on the number of jobs.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "cli/json.h"

namespace weft::cli {

// It shows on standard error how many of the tasks are done. On a terminal the line is redrawn, and
// in a log it is repeated now and then.
class ForkedTasks {
 public:
  // `total` counts the tasks of all calls of Run, and `plural` says what they are.
  ForkedTasks(int jobs, size_t total, std::string plural);
  ForkedTasks(const ForkedTasks&) = delete;
  ForkedTasks& operator=(const ForkedTasks&) = delete;
  ~ForkedTasks();

  // Returns what `task` gives for each index below `count`. Fails if a process cannot be started,
  // or dies. REQUIRES: this process has one thread, and no other child.
  absl::StatusOr<std::vector<Json>> Run(size_t count, absl::FunctionRef<Json(size_t)> task);

 private:
  using Clock = std::chrono::steady_clock;

  void ShowProgress();

  const size_t jobs_;
  const size_t total_;
  const std::string plural_;
  const bool on_terminal_;
  const Clock::time_point start_ = Clock::now();
  Clock::time_point shown_ = start_;
  size_t done_ = 0;
};

}  // namespace weft::cli
