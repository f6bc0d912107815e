#include "cli/serve/console.h"

#include <utility>

namespace weft::cli {

Handle Console::Submit(std::string line, Done done) {
  waiting_.push_back(std::make_shared<Order>(Order{std::move(line), std::move(done)}));
  return Handle([this, order = waiting_.back()] {
    order->done = nullptr;
    std::erase(waiting_, order);
  });
}

bool Console::RunNext() {
  if (waiting_.empty()) return false;
  running_ = waiting_.front();
  waiting_.pop_front();
  const absl::Status status = running_->line.size() > kMaxLineSize
                                  ? absl::InvalidArgumentError("the line is too long")
                                  : interpreter_.Execute(running_->line);
  if (const Done done = std::exchange(running_, nullptr)->done) done(status);
  return true;
}

}  // namespace weft::cli
