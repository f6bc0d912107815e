// What a terminal, a shell or a mail program adds to text on its way to us.
#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace weft {

// Returns `line` without a terminal's colours, modes and titles, and without the "> " of quoted
// mail. The result is empty if the line is a shell's prompt or job notice, a note of script(1), or
// a warning of libibmad.
std::string AsBeforePasting(absl::string_view line);

}  // namespace weft
