#include "cli/exit_status.h"

#include <iostream>

#include "cli/json.h"

namespace weft::cli {

ExitStatus Report(const absl::Status& error, bool json) {
  std::cout.flush();
  std::cerr << error.message() << '\n';
  if (json) PrintJson({{"error", std::string(error.message())}});
  return absl::IsInvalidArgument(error) ? ExitStatus::kBadInput : ExitStatus::kLacking;
}

}  // namespace weft::cli
