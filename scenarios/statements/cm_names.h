// Reads the names of the CM's states, messages and events.
#pragma once

#include <cstddef>
#include <vector>

#include "absl/strings/string_view.h"
#include "scenarios/language/arguments.h"

namespace weft::scenarios {

// The next word, as one of the CM's `count` values of that type.
template <typename Enum>
Enum ReadCmName(Arguments& arguments, const char* what, size_t count) {
  std::vector<absl::string_view> names;
  names.reserve(count);
  for (size_t i = 0; i < count; ++i) names.push_back(Name(static_cast<Enum>(i)));
  return static_cast<Enum>(arguments.Word(what).Choice(names));
}

}  // namespace weft::scenarios
