#include "cli/flags.h"

#include "cli/check/check_command.h"

namespace weft::cli {

void AddCheck(CLI::App& weft, ExitStatus& status) {
  auto [app, flags] = AddCommand(
      weft, "check", "Find loops and busy links in a fabric, and what a failure would do",
      "weft check --fabric cluster.topo --tables lfts.dump", CheckCommand, status);
  app.add_option("fabric,--fabric", flags.fabric, "An ibnetdiscover file, or a generator")
      ->required()
      ->type_name("FABRIC");
  CLI::Option* tables =
      app.add_option("tables,--tables", flags.tables, "From dump_fts, ibroute, OpenSM or ibdiagnet")
          ->type_name("FILE");
  app.add_option("--multicast-tables", flags.multicast_tables,
                 "From dump_fts -M, or a .mcfdbs file")
      ->type_name("FILE")
      ->needs(tables);
  app.add_option("--routing", flags.options.routing, "Else our SM routes, with this engine")
      ->type_name("ENGINE")
      ->capture_default_str()
      ->excludes(tables);
  AddNumberBetween<int>(app, "--lmc", 0, 7, flags.options.lmc, "And gives each host 2^N LIDs")
      ->excludes(tables);
  app.add_option("--root-guids", flags.root_guids, "The root switches, a GUID a line")
      ->type_name("FILE")
      ->excludes(tables);
  app.add_option("--cn-guids", flags.cn_guids, "The compute nodes' ports, a GUID a line")
      ->type_name("FILE")
      ->excludes(tables);
  CLI::Option* lose =
      app.add_option("--lose", flags.lose, "What our SM makes of losing these at once")
          ->type_name("NODE[:PORT]")
          ->excludes(tables);
  app.add_option("--lose-each", flags.lose_each,
                 "The same for every single failure, the worst first")
      ->check(CLI::IsMember({"cable", "switch"}))
      ->excludes(tables, lose);
  app.add_flag("--compare-engines", flags.compare_engines, "A table of what each engine gives");
  AddNumberBetween<int>(app, "--jobs", 1, 256, flags.jobs, "Worker processes for those two");
  CLI::Option* against =
      app.add_option("--against", flags.against, "What has changed since this dump")
          ->type_name("FABRIC");
  app.add_option("--against-tables", flags.against_tables, "And which routes, since these tables")
      ->type_name("FILE")
      ->needs(against, tables);
  app.add_option("--html", flags.html, "Draw the fabric and the findings on one page")
      ->type_name("FILE");
  AddJson(app, flags.json);
}

}  // namespace weft::cli
