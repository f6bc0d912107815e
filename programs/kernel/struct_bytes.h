// The helpers of programs/preload/struct_bytes.h, for Abseil's string_view.
#pragma once

#include "absl/strings/string_view.h"
#include "programs/preload/struct_bytes.h"

namespace weft::programs {

using dropin::StructAt;

inline constexpr auto BytesOf = [](const auto& value) {  // NOLINT(readability-identifier-naming)
  return dropin::BytesOf<absl::string_view>(value);
};

}  // namespace weft::programs
