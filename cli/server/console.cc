#include "cli/server/console.h"

#include <utility>

#include "absl/strings/match.h"
#include "mad/support/status_macros.h"
#include "scenarios/language/syntax.h"
#include "scenarios/plan.h"
#include "scenarios/verbs/verbs.h"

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
  const absl::Status status = Execute(running_->line);
  if (const Done done = std::exchange(running_, nullptr)->done) done(status);
  return true;
}

absl::Status Console::Execute(const std::string& line) {
  ++line_number_;
  if (line.size() > kMaxLineSize) return absl::InvalidArgumentError("the line is too long");
  WEFT_ASSIGN_OR_RETURN(scenarios::proto::Statement statement, scenarios::ParseStatement(line));
  if (statement.words().empty()) return absl::OkStatus();
  if (!scenarios::Plan::Runs(statement)) {
    if (absl::EqualsIgnoreCase(statement.words(0).text(), "fabric")) {
      return absl::InvalidArgumentError("the fabric was chosen by --fabric, and stays");
    }
    return absl::OkStatus();
  }
  statement.set_line(line_number_);
  // Compiling declares names even if it fails, and the corrected line will need them.
  scenarios::Scope trial = scope_;
  WEFT_RETURN_IF_ERROR(scenarios::Compile(statement, trial).status());
  WEFT_ASSIGN_OR_RETURN(const scenarios::Step step, scenarios::Compile(statement, scope_));
  run_.history().Widen(std::exchange(scope_.interests(), {}));

  run_.world().queue().set_cause(0);
  run_.world().fabric().Emit(mad::kNoNode,
                             mad::StatementRun{line_number_, scenarios::PrintStatement(statement)});
  WEFT_RETURN_IF_ERROR(step(run_));
  return run_.CheckInvariants();
}

}  // namespace weft::cli
