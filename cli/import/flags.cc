#include "cli/flags.h"

#include "cli/import/import_command.h"

namespace weft::cli {

void AddImport(CLI::App& weft, ExitStatus& status) {
  auto [app, flags] = AddCommand(
      weft, "import", "Turn a capture, an OpenSM log or ib_cm tracepoints into a scenario",
      "weft import run.pcap > report.weft", ImportCommand, status);
  app.add_option("file", flags.file,
                 "A pcap or pcapng file, a log of OpenSM, or the text of a kernel trace")
      ->required()
      ->type_name("FILE");
  app.add_option("--side", flags.options.side,
                 "Whom our CM and SM play: active, passive, or a LID, GID or IP address")
      ->type_name("SIDE");
  app.add_option("--fabric", flags.options.fabric, "The real topology, in place of one switch")
      ->type_name("FABRIC");
}

}  // namespace weft::cli
