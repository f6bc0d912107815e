// The spelling that OpenSM's configuration files share.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace weft::sm {

// How OpenSM writes an option that has no value.
inline constexpr absl::string_view kUnsetValue = "(null)";

// `line` without its comment, and with the no-break and zero-width spaces that pasting from a web
// page brings turned into plain ones.
std::string PlainText(absl::string_view line);

// The entries of a list, which commas or blanks separate.
std::vector<absl::string_view> ListOf(absl::string_view value);

// As C writes them: decimal, 0x hex, or octal after a 0.
std::optional<uint64_t> ParseConfNumber(absl::string_view text);

}  // namespace weft::sm
