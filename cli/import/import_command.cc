#include "cli/import/import_command.h"

#include <iostream>

namespace weft::cli {

ExitStatus ImportCommand(const ImportFlags& flags) {
  const absl::StatusOr<scenarios::Import> import =
      scenarios::ImportReport(flags.file, flags.options);
  if (!import.ok()) return Report(import.status(), /*json=*/false);
  std::cout << import->scenario;
  for (const std::string& remark : import->remarks) std::cerr << remark << '\n';
  return ExitStatus::kPassed;
}

}  // namespace weft::cli
