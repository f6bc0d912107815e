// Checks and runs scenario lines one at a time, on a run that is already under way. The lines share
// their names.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "scenarios/language/scope.h"
#include "scenarios/runner/run.h"

namespace weft::scenarios {

class Interpreter {
 public:
  // `run` must outlive it.
  explicit Interpreter(Run& run)
      : run_(run), scope_(run.world().fabric().topology(), run.world().names(), &run) {}

  // INVALID_ARGUMENT for a mistake in the line, which then has changed nothing. A statement that
  // waits runs the steps of the simulation, so this must not be called from one.
  absl::Status Execute(const std::string& line);

 private:
  Run& run_;
  Scope scope_;
  uint32_t line_number_ = 0;
};

}  // namespace weft::scenarios
