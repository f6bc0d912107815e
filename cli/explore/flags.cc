#include "cli/flags.h"

#include "cli/explore/explore_command.h"

namespace weft::cli {

void AddExplore(CLI::App& weft, ExitStatus& status) {
  auto [app, flags] =
      AddCommand(weft, "explore", "Search for failing schedules, and shrink them",
                 "weft explore --seeds 1:1000 --jobs 4 --out findings", ExploreCommand, status);
  auto* file =
      app.add_option("scenario", flags.file, "Its actions are the workload")->type_name("FILE");
  auto* fabric = app.add_option("--fabric", flags.fabric, "Make up scenarios on this fabric alone")
                     ->type_name("FABRIC")
                     ->excludes(file);
  auto* seeds = app.add_option("--seeds", flags.seeds, "The seeds to try, both ends included")
                    ->type_name("A:B");
  auto* exhaustive = AddNumberBetween<int>(app, "--exhaustive", 0, 16, flags.exhaustive,
                                           "Try every choice of up to K faults and swaps")
                         ->type_name("K")
                         ->needs(file)
                         ->excludes(seeds);
  AddNumberBetween<uint64_t>(app, "--max-schedules", 1, UINT64_MAX, flags.max_schedules,
                             "Refuse an exhaustive search that has more (default: 1000000)")
      ->needs(exhaustive);
  auto* merge =
      app.add_option("--merge", flags.merge, "Search nothing; add up these output folders")
          ->type_name("DIR")
          ->excludes(file, fabric, seeds);
  AddNumberBetween<int>(app, "--jobs", 1, 256, flags.jobs, "Worker processes");
  app.add_option("--time", flags.time, "Stop searching after this long")->type_name("T");
  app.add_flag("--first", flags.first, "Stop searching at the first finding");
  app.add_flag("--no-shrink", flags.no_shrink, "Leave the findings as they were found");
  app.add_flag("--digest", flags.digest, "Print one digest of all runs, to compare two builds")
      ->excludes(exhaustive, merge);
  app.add_option("--run-limit", flags.run_limit, "A run that takes more processor time is a hang")
      ->type_name("T")
      ->capture_default_str();
  app.add_option("--out", flags.out, "Write the findings and a summary there")->type_name("DIR");
  app.add_flag("--coverage", flags.coverage,
               "Print which states met which messages, and how often each rule was judged");
  app.add_flag("--print", flags.print, "Print the scenario of one seed, and run nothing")
      ->needs(seeds);
  AddAllow(app, flags.allow);
  AddJson(app, flags.json);
}

}  // namespace weft::cli
