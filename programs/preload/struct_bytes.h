// Structs of the kernel's and the protocol's, to and from the bytes that carry them.
#pragma once

#include <cstddef>
#include <string_view>

namespace weft::dropin {

// The server's View is Abseil's, which the preloaded libraries do without.
template <typename View = std::string_view>
View BytesOf(const auto& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

// The struct that begins at `offset` of `bytes`; what they lack of it is zero.
template <typename Struct>
Struct StructAt(const auto& bytes, size_t offset = 0) {
  Struct value{};
  if (offset < bytes.size()) bytes.copy(reinterpret_cast<char*>(&value), sizeof(value), offset);
  return value;
}

}  // namespace weft::dropin
