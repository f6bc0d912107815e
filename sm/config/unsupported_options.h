// The options of OpenSM that Weft does not have, and what it means to go without each.
#pragma once

#include <cstdint>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace weft::sm {

enum class Bearing : uint8_t {
  kNone,       // No value changes what Weft would do, or what a host would see.
  kBehaviour,  // The subnet works without it, though not quite as was asked.
  kAuthority,  // It decides who manages the subnet, or who may reach whom.
};

struct UnsupportedOption {
  // Whether Weft does all that `value` asks for.
  bool Permits(absl::string_view value) const;

  absl::string_view name;
  absl::string_view usual = "(null)";  // OpenSM's default.
  Bearing bearing = Bearing::kBehaviour;
  absl::string_view consequence;  // Of going without it, for kAuthority.
};

absl::Span<const UnsupportedOption> UnsupportedOptions();

// Null if it is not one of them.
const UnsupportedOption* FindUnsupportedOption(absl::string_view name);

}  // namespace weft::sm
