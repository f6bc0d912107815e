#include "cli/flags.h"

#include "cli/sm/sm_command.h"
#include "sm/config/options.h"

namespace weft::cli {

void AddSm(CLI::App& weft, ExitStatus& status) {
  auto [app, flags] =
      AddCommand(weft, "sm", "Run the Subnet Manager",
                 "weft sm --fabric fattree:radix=8 --once --dump tables", SmCommand, status);
  app.add_option("--fabric", flags.fabric, "An ibnetdiscover file, or a generator")
      ->type_name("FABRIC");
  app.add_option("--on", flags.on, "Where it runs (default: the first cabled host)")
      ->type_name("NODE");
  AddHardware(app, flags.hardware);
  app.add_option("--routing", flags.routing, "The routing engine")
      ->type_name("ENGINE")
      ->default_str(sm::Options().routing);
  AddNumberBetween<uint8_t>(app, "--priority", 0, 15, flags.priority,
                            "0 to 15; the highest is master");
  app.add_option("-F,--config", flags.config, "An opensm.conf; other flags override it")
      ->type_name("FILE");
  app.add_option("-P,--partitions", flags.partitions, "A partitions.conf")->type_name("FILE");
  app.add_option("--root-guids", flags.root_guids, "The root switches, a GUID a line")
      ->type_name("FILE");
  app.add_option("-U,--lfts-file,--lfts_file", flags.lfts_file, "The tables for --routing file")
      ->type_name("FILE");
  AddNumberBetween<uint8_t>(app, "--lmc", 0, 7, flags.lmc, "Give each host port 2^N LIDs");
  app.add_flag("--dry-run", flags.dry_run, "Discover and route, send no Set, and stop");
  app.add_flag("--once", flags.once, "Stop when the subnet is up");
  app.add_option("--dump", flags.dump, "Write fabric.topo and lfts.dump there")->type_name("DIR");
  AddSeed(app, flags.seed);
  AddRecording(app, flags.recording);
  AddJson(app, flags.json);
}

}  // namespace weft::cli
