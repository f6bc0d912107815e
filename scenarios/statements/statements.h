// The statements of the language. A verb reads its arguments and returns what the statement does.
#pragma once

#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "scenarios/language/arguments.h"
#include "scenarios/runner/run.h"

namespace weft::scenarios {

// Returns Failure() if the scenario fails here. A call returns its own error instead.
using Step = std::function<absl::Status(Run&)>;

struct Verb {
  enum class Kind : uint8_t {
    kAction,
    kCall,  // Takes `fails=CODE`.
    kWait,  // Ends the stretch of history that a later `expect no` looks at.
  };

  absl::string_view name;  // One word or several.
  Kind kind;
  Step (*read)(Arguments& arguments);
};

// Checks `statement` and declares its names in `scope`. Errors are INVALID_ARGUMENT, with no file
// or line. The Step holds pointers into `scope`.
absl::StatusOr<Step> Compile(const proto::Statement& statement, Scope& scope);

// The first words of every statement, such as "expect no mad".
std::vector<absl::string_view> VerbNames();

// The part of Compile that needs no Scope.
absl::Status CheckVerb(const proto::Statement& statement);

mad::MadType ReadMadType(Arguments& arguments);

// The rest of a MATCH: from=, to= and fields. It takes all keys that were not asked for before.
mad::Match ReadMatch(Arguments& arguments, const mad::MadType& type);

// after= and within=, which count from the start of the statement.
struct Window {
  // " between 4s and 5s", " within 10s", or "" for now.
  std::string text() const;

  std::optional<Duration> after;
  Duration within{};
  bool waits = true;  // Otherwise not even the steps that are due now may run.
};
Window ReadWindow(Arguments& arguments, Duration default_length = std::chrono::seconds(10));
// Now, unless the statement has after= or within=.
inline Window ReadWindowOrNow(Arguments& arguments) {
  return arguments.Option("after") ? ReadWindow(arguments) : ReadWindow(arguments, {});
}

// `holds` is asked after every step, and `actual` only for the failure. With no window, no step
// runs.
absl::Status AwaitCondition(Run& run, const Window& window, absl::string_view wanted,
                            absl::FunctionRef<bool()> holds,
                            absl::FunctionRef<std::string()> actual);

// The port that `place` names. Of an adapter with several, by default the first that is Active.
fabric::PortRef PortOf(const fabric::Fabric& fabric, const Place& place);

// One list for each file of this folder.
std::vector<Verb> ApplicationVerbs();
std::vector<Verb> DataExpectations();
std::vector<Verb> DataVerbs();
std::vector<Verb> FaultVerbs();
std::vector<Verb> HistoryVerbs();
std::vector<Verb> NodeVerbs();
std::vector<Verb> PortVerbs();
std::vector<Verb> ProgramVerbs();
std::vector<Verb> RcVerbs();
std::vector<Verb> RestoreVerbs();
std::vector<Verb> RouteVerbs();
std::vector<Verb> SaVerbs();
std::vector<Verb> SmVerbs();
std::vector<Verb> StateVerbs();
std::vector<Verb> SubnetExpectations();

}  // namespace weft::scenarios
