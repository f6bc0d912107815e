#include "scenarios/runner/interpreter.h"

#include <utility>

#include "mad/support/status_macros.h"
#include "scenarios/language/syntax.h"
#include "scenarios/runner/replay.h"
#include "scenarios/statements/statements.h"

namespace weft::scenarios {

absl::Status Interpreter::Execute(const std::string& line) {
  ++line_number_;
  WEFT_ASSIGN_OR_RETURN(proto::Statement statement, ParseStatement(line));
  if (HasWord(statement, 0, "fabric")) {
    return absl::InvalidArgumentError("the fabric was chosen at the start, and stays");
  }
  if (!Plan::Runs(statement)) return absl::OkStatus();
  statement.set_line(line_number_);
  // Each line sees files as they are now, so that `sm sweep` finds what the user has edited.
  scope_.files() = FileReader();
  // Compiling declares names even if it fails, and the corrected line will need them.
  Scope trial = scope_;
  WEFT_RETURN_IF_ERROR(Compile(statement, trial).status());
  WEFT_ASSIGN_OR_RETURN(const Step step, Compile(statement, scope_));
  run_.history().Widen(std::exchange(scope_.interests(), {}));

  Announce(run_, line_number_, PrintStatement(statement));
  run_.Blame({});
  WEFT_RETURN_IF_ERROR(step(run_));
  return run_.CheckInvariants();
}

}  // namespace weft::scenarios
