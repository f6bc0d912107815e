#include "cli/run/program_options.h"

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "mad/support/text.h"
#include "scenarios/language/scenario.pb.h"

namespace weft::cli {

absl::StatusOr<scenarios::ProgramOptions> ReadProgramOptions(const RunFlags& flags,
                                                             const std::vector<Job>& jobs) {
  scenarios::ProgramOptions options{.keep = flags.keep};
  if (flags.keep.empty() && flags.gdb.empty()) return options;
  if (jobs.size() != 1 || !jobs.front().plan.has_programs()) {
    return absl::InvalidArgumentError("--keep and --gdb take one scenario that starts a program");
  }
  namespace fs = std::filesystem;
  if (std::error_code error;
      fs::exists(flags.keep, error) &&
      !(fs::is_directory(flags.keep, error) && fs::is_empty(flags.keep, error))) {
    return absl::InvalidArgumentError(absl::StrCat("--keep takes a new or empty folder, and ",
                                                   Printable(flags.keep), " is neither"));
  }
  if (flags.gdb.empty()) return options;

  const scenarios::Plan& plan = jobs.front().plan;
  const std::vector<std::string> parts = absl::StrSplit(flags.gdb, absl::MaxSplits(':', 1));
  options.debugged = parts.front();
  if (!plan.programs.names.contains(options.debugged)) {
    return absl::InvalidArgumentError(
        absl::StrCat("--gdb: the scenario has no program ", Quoted(options.debugged)));
  }
  if (parts.size() == 1) return options;
  for (const scenarios::proto::Statement& statement : plan.scenario->statements()) {
    if (scenarios::Plan::Runs(statement) && ParseNumber(parts[1]) == statement.line()) {
      options.debug_line = statement.line();
      return options;
    }
  }
  return absl::InvalidArgumentError(
      absl::StrCat("--gdb: no statement runs on line ", Quoted(parts[1])));
}

}  // namespace weft::cli
