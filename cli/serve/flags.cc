#include "cli/flags.h"

#include "cli/serve/exec_command.h"
#include "cli/serve/serve_command.h"

namespace weft::cli {
namespace {

void AddServedFabric(CLI::App& app, ServeFlags& flags) {
  app.add_option("--fabric", flags.fabric, "An ibnetdiscover file, or a generator")
      ->required()
      ->type_name("FABRIC");
  app.add_option("--on", flags.on, "Where programs run (default: the first cabled host)")
      ->type_name("NODE");
  CLI::Option* sm = app.add_flag("--sm", flags.sm, "Let our SM bring the subnet up, and stay");
  app.add_option("--sm-on", flags.sm_on, "Where that SM runs (default: the first cabled host)")
      ->type_name("NODE")
      ->needs(sm);
  app.add_option("--routing", flags.routing, "Its routing engine")->type_name("ENGINE")->needs(sm);
  app.add_flag("-v,--verbose", flags.verbose, "Show its whole log, not only warnings");
  AddSeed(app, flags.seed);
  AddRecording(app, flags.recording);
  AddTraceData(app, flags.recording);
}

}  // namespace

void AddExec(CLI::App& weft, ExitStatus& status) {
  auto [app, flags] =
      AddCommand(weft, "exec", "Run a stock InfiniBand program on a simulated fabric",
                 "weft exec --fabric fattree:radix=4 --sm -- iblinkinfo", ExecCommand, status);
  AddServedFabric(app, flags);
  app.add_option("command", flags.command, "The program and its arguments, after --")
      ->required()
      ->type_name("COMMAND");
}

void AddServe(CLI::App& weft, ExitStatus& status) {
  auto [app, flags] =
      AddCommand(weft, "serve", "Keep a simulated fabric running for stock programs",
                 "weft serve --fabric fattree:radix=4", ServeCommand, status);
  AddServedFabric(app, flags);
}

void AddConsole(CLI::App& weft, ExitStatus& status) {
  auto [app, flags] = AddCommand(weft, "console", "Give a scenario line to a running exec or serve",
                                 "weft console link down switch0:2", ConsoleCommand, status);
  app.add_option("line", flags.words, "The line, whole or word by word")
      ->required()
      ->type_name("WORD");
}

}  // namespace weft::cli
