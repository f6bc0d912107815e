// Scenario lines for a fabric that is running, from a terminal or from `weft console`.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "mad/support/handle.h"
#include "scenarios/runner/interpreter.h"

namespace weft::cli {

// Lines run one at a time, in the order in which they came, and share their names.
class Console {
 public:
  static constexpr size_t kMaxLineSize = 65536;

  // INVALID_ARGUMENT for a mistake in the line, which then has changed nothing.
  using Done = std::function<void(const absl::Status&)>;

  // `run` must outlive it.
  explicit Console(scenarios::Run& run) : interpreter_(run) {}

  // Queues `line`. Releasing the Handle, which `done` may do, withdraws it.
  Handle Submit(std::string line, Done done);

  // Runs the first line that waits; false if none does. A statement that waits runs the steps of
  // the simulation, so this must not be called from one.
  bool RunNext();

  bool has_waiting() const { return !waiting_.empty(); }
  // Whether the line that is running has been withdrawn, and so should stop waiting.
  bool abandoned() const { return running_ != nullptr && !running_->done; }

 private:
  struct Order {
    std::string line;
    Done done;  // Null once withdrawn.
  };

  scenarios::Interpreter interpreter_;
  std::deque<std::shared_ptr<Order>> waiting_;
  std::shared_ptr<Order> running_;
};

}  // namespace weft::cli
