// The programs that scenarios may run. A scenario by itself runs no command: only the person who
// starts `weft` can give leave, which then holds for the whole process.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace weft::programs {

// Each of `leaves` is COMMAND or COMMAND=PATH, and they replace any earlier ones. The error is
// INVALID_ARGUMENT for a file that cannot run in virtual time, and another if the machine lacks a
// command or a facility.
absl::Status AllowCommands(const std::vector<std::string>& leaves);

// The absolute path of its file, or null if `command` is not allowed.
const std::string* FindAllowedCommand(absl::string_view command);

// In hex, or "none". Each file is read once.
const std::string& BuildIdOf(const std::string& path);

}  // namespace weft::programs
