// Structs of the kernel's and the protocol's, to and from the bytes that carry them.
#pragma once

#include "absl/strings/string_view.h"

namespace weft::programs {

template <typename Struct>
absl::string_view BytesOf(const Struct& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

// The struct at the start of `bytes`; what they lack of it is zero.
template <typename Struct>
Struct StructAt(absl::string_view bytes) {
  Struct value{};
  bytes.copy(reinterpret_cast<char*>(&value), sizeof(value));
  return value;
}

}  // namespace weft::programs
