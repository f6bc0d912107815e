#include "cli/flags.h"

#include "cli/list/list_command.h"

namespace weft::cli {

void AddList(CLI::App& weft, ExitStatus& status) {
  auto [app, flags] = AddCommand(weft, "list", "Show the library of scenarios", "weft list stale",
                                 ListCommand, status);
  app.add_option("words", flags.words, "Only those whose name or title has them all")
      ->type_name("WORD");
  AddJson(app, flags.json);
}

}  // namespace weft::cli
