#include "cli/flags.h"

#include "cli/guest/guest_command.h"

namespace weft::cli {

void AddGuest(CLI::App& weft, ExitStatus& status) {
  auto [app, flags] =
      AddCommand(weft, "guest", "Boot Linux as a node of a running exec or serve, for one command",
                 "weft guest --on host1 -- ibstat", GuestCommand, status);
  app.add_option("--on", flags.on, "The host whose adapter Linux gets")
      ->required()
      ->type_name("NODE");
  app.add_option("--kernel", flags.kernel,
                 "A kernel's build folder, or a boot/vmlinuz-RELEASE (default: Debian's)")
      ->type_name("PATH");
  app.add_option("command", flags.command, "The program and its arguments, after --")
      ->required()
      ->type_name("COMMAND");
}

}  // namespace weft::cli
