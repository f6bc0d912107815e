// Scenario text and its parsed form. Printing a parsed scenario and parsing that gives it back.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "mad/support/text_file.h"
#include "scenarios/language/scenario.pb.h"

namespace weft::scenarios {

// One statement for each line. Errors are INVALID_ARGUMENT, as "file:line: cause".
absl::StatusOr<proto::Scenario> ParseScenario(const TextFile& file);

// Errors have no file or line.
absl::StatusOr<proto::Statement> ParseStatement(absl::string_view line);

std::string PrintScenario(const proto::Scenario& scenario);

// Without its comment. Safe for a terminal.
std::string PrintStatement(const proto::Statement& statement);

// Whether the statement's word at `index` is `word`, in either case.
bool HasWord(const proto::Statement& statement, int index, absl::string_view word);

}  // namespace weft::scenarios
