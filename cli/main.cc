// The `weft` program. Each command has a folder, with its flags in flags.cc.
#include <unistd.h>

#include <cstdlib>
#include <iostream>
#include <new>

#include "absl/cleanup/cleanup.h"
#include "cli/exit_status.h"
#include "cli/flags.h"
#include "cli/run/junit_file.h"
#include "mad/support/output_file.h"
#include "mad/support/text.h"

namespace weft::cli {
namespace {

const CLI::App* ChosenCommand(const CLI::App& weft) {
  const CLI::App* app = &weft;
  while (!app->get_subcommands().empty()) app = app->get_subcommands().front();
  return app;
}

// Returns what the command line gave a flag of the chosen command, even if the line was refused.
std::vector<std::string> ValuesOf(const CLI::App& weft, const std::string& flag) {
  const CLI::Option* option = ChosenCommand(weft)->get_option_no_throw(flag);
  return option != nullptr ? option->results() : std::vector<std::string>();
}

// Puts an error that the command itself never sees into its JUnit file, if it has one.
void RecordInJUnit(const CLI::App& weft, absl::string_view error) {
  for (const std::string& path : ValuesOf(weft, "--junit")) {
    if (IsReplacedWhole(path)) WriteJUnitError(path, error).IgnoreError();
  }
}

// Makes a failed allocation end the process with a message and kLacking. The stack is not unwound,
// since the allocation may have come in the middle of a step, or on another thread.
// REQUIRES: `weft` lives until the handler is removed.
void ExitWhenOutOfMemory(const CLI::App& weft) {
  static const CLI::App* const app = &weft;
  static const pid_t main_process = getpid();
  // Freeing this leaves room to write the report.
  static void* const reserve = std::malloc(size_t{1} << 20);
  std::set_new_handler([] {
    constexpr int kStatus = static_cast<int>(ExitStatus::kLacking);
    constexpr const char* kMessage = "weft: out of memory";
    std::set_new_handler([] { _exit(kStatus); });
    std::free(reserve);
    const bool is_main = getpid() == main_process;
    Report(absl::ResourceExhaustedError(kMessage), is_main && !ValuesOf(*app, "--json").empty());
    std::cout.flush();
    if (is_main) RecordInJUnit(*app, kMessage);
    _exit(kStatus);
  });
}

// For a word that CLI11 did not expect, names the nearest command or flag that it did.
std::string UsageHint(const CLI::App& weft) {
  const CLI::App* app = ChosenCommand(weft);
  const std::vector<std::string> unexpected = weft.remaining(/*recurse=*/true);
  if (unexpected.empty()) return "";
  std::vector<std::string> known;
  for (const CLI::App* command : app->get_subcommands(nullptr))
    known.push_back(command->get_name());
  for (const CLI::Option* option : app->get_options()) {
    for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
  }
  return "'" + Printable(unexpected.front()) + "' is not expected here" +
         DidYouMean(unexpected.front(), known);
}

ExitStatus Main(int argc, char** argv) {
  HoldStandardDescriptors();
  ExitStatus status = ExitStatus::kPassed;
  CLI::App weft("A deterministic InfiniBand fabric, with a real CM and SM", "weft");
  weft.set_version_flag("--version", "weft " WEFT_VERSION);
  weft.require_subcommand(1);
  weft.footer("Example:\n  weft run library");
  AddRun(weft, status);
  AddList(weft, status);
  AddExplore(weft, status);
  AddImport(weft, status);
  AddTrace(weft, status);
  AddSm(weft, status);
  AddCm(weft, status);
  AddCheck(weft, status);
  AddExec(weft, status);
  AddServe(weft, status);
  AddConsole(weft, status);
  AddGuest(weft, status);
  ExitWhenOutOfMemory(weft);
  const absl::Cleanup remove_handler = [] { std::set_new_handler(nullptr); };
  try {
    weft.parse(argc, argv);
  } catch (const CLI::Success& request) {
    weft.exit(request);
  } catch (const CLI::ParseError& error) {
    const std::string hint = UsageHint(weft);
    const std::string message = "weft: " + (hint.empty() ? Printable(error.what()) : hint);
    std::cerr << message << "\nSee --help.\n";
    RecordInJUnit(weft, message);
    return ExitStatus::kBadInput;
  }
  if (std::cout.flush()) return status;
  constexpr const char* kNoOutput = "weft: standard output could not be written";
  std::cerr << kNoOutput << '\n';
  RecordInJUnit(weft, kNoOutput);
  return ExitStatus::kLacking;
}

}  // namespace
}  // namespace weft::cli

// NOLINTNEXTLINE(bugprone-exception-escape): what else CLI11 throws is a mistake in this file.
int main(int argc, char** argv) { return static_cast<int>(weft::cli::Main(argc, argv)); }
