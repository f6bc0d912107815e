// Users' text: reading numbers from it, suggesting a name for it, and showing it safely.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace weft {

// Decimal or 0x hex, with no sign and no spaces.
std::optional<uint64_t> ParseNumber(absl::string_view text);

// "; did you mean 'NAME'?" for the name nearest to `misspelt`, or "" if none is near.
std::string DidYouMean(absl::string_view misspelt, absl::Span<const std::string> names);

// `text` with control characters, direction overrides and invalid UTF-8 written as \xNN, so that
// it can go to a terminal or a log.
std::string Printable(absl::string_view text);

// `text` in double quotes, with \", \\ and \xNN escapes, as scenarios write it.
std::string Quoted(absl::string_view text);

// `text` itself if a scenario would read it as one word, and Quoted(text) if not.
std::string QuotedIfNeeded(absl::string_view text);

}  // namespace weft
