// The `weft` program. Each command has a folder, with its flags in flags.cc.
#include <iostream>

#include "cli/exit_status.h"
#include "cli/flags.h"
#include "mad/support/output_file.h"
#include "mad/support/text.h"

namespace weft::cli {
namespace {

// For a word that CLI11 did not expect, the nearest command or flag that it did.
std::string UsageHint(const CLI::App& weft) {
  const CLI::App* app = &weft;
  while (!app->get_subcommands().empty()) app = app->get_subcommands().front();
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
  try {
    weft.parse(argc, argv);
  } catch (const CLI::Success& request) {
    weft.exit(request);
  } catch (const CLI::ParseError& error) {
    const std::string hint = UsageHint(weft);
    std::cerr << "weft: " << (hint.empty() ? Printable(error.what()) : hint) << "\nSee --help.\n";
    return ExitStatus::kBadInput;
  }
  if (std::cout.flush()) return status;
  std::cerr << "weft: standard output could not be written\n";
  return ExitStatus::kLacking;
}

}  // namespace
}  // namespace weft::cli

// NOLINTNEXTLINE(bugprone-exception-escape): what else CLI11 throws is a mistake in this file.
int main(int argc, char** argv) { return static_cast<int>(weft::cli::Main(argc, argv)); }
