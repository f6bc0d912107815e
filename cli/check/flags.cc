#include "cli/flags.h"

#include "cli/check/check_command.h"

namespace weft::cli {

void AddCheck(CLI::App& weft, ExitStatus& status) {
  auto [app, flags] =
      AddCommand(weft, "check", "Find unreachable pairs, loops and busy links in forwarding tables",
                 "weft check --fabric cluster.topo --tables lfts.dump", CheckCommand, status);
  app.add_option("fabric,--fabric", flags.fabric, "An ibnetdiscover file, or a generator")
      ->required()
      ->type_name("FABRIC");
  CLI::Option* tables =
      app.add_option("tables,--tables", flags.tables, "From dump_fts, ibroute or opensm-lfts.dump")
          ->type_name("FILE");
  app.add_option("--routing", flags.options.routing, "Else our SM routes, with this engine")
      ->type_name("ENGINE")
      ->capture_default_str()
      ->excludes(tables);
  AddNumberBetween<int>(app, "--lmc", 0, 7, flags.options.lmc, "And gives each host 2^N LIDs")
      ->excludes(tables);
  AddJson(app, flags.json);
}

}  // namespace weft::cli
