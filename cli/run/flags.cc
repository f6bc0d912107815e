#include "cli/flags.h"

#include "cli/run/run_command.h"

namespace weft::cli {

void AddRun(CLI::App& weft, ExitStatus& status) {
  auto [app, flags] = AddCommand(weft, "run", "Replay scenarios",
                                 "weft run lost-rtu --pcap lost-rtu.pcap", RunCommand, status);
  app.add_option("scenarios", flags.paths,
                 "Scenarios, folders of them, names in the library, or traces to repeat")
      ->required()
      ->type_name("FILE_OR_DIR");
  AddSeed(app, flags.seed);
  AddRecording(app, flags.recording);
  AddTraceData(app, flags.recording);
  app.add_option("--junit", flags.junit, "Write the results as JUnit XML")->type_name("FILE");
  AddJson(app, flags.json);
  app.add_flag("--coverage", flags.coverage, "Print how often each rule was judged and excused");
  app.add_flag("-q,--quiet", flags.quiet, "Print no ladder");
  AddAllow(app, flags.allow);
  app.add_option("--keep", flags.keep, "Copy the programs' files to this new folder")
      ->type_name("DIR");
  app.add_option("--gdb", flags.gdb,
                 "Attach gdb to that program at the failure, or after that line")
      ->type_name("NAME[:LINE]");
  AddCmPort(app, flags.port);
  AddPeer(app, "--peer", flags.port);
  app.add_option("--on", flags.on, "The node that a real port plays")->type_name("NODE");
}

}  // namespace weft::cli
