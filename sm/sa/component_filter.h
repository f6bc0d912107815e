// Matching by component mask, for any record whose field table names its components.
#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/types/span.h"
#include "mad/wire/field.h"

namespace weft::sm::sa {

template <typename Record>
class ComponentFilter {
 public:
  // Passes the records that equal `wanted` in each of `fields` that `components` names. Leave out
  // the components that have rules of their own, such as those with a selector.
  ComponentFilter(absl::Span<const mad::FieldSpec> fields, const Record& wanted,
                  uint64_t components)
      : wanted_(wanted) {
    for (const mad::FieldSpec& field : fields) {
      if ((field.component & components) == 0) continue;
      for (unsigned bit = 0; bit < field.bit_width; ++bit) {
        mad::WriteBits(compared_.bytes.data(), field.bit_offset + bit, 1, 1);
      }
    }
  }

  bool Passes(const Record& record) const {
    for (size_t i = 0; i < Record::kSize; ++i) {
      if (((record.bytes[i] ^ wanted_.bytes[i]) & compared_.bytes[i]) != 0) return false;
    }
    return true;
  }

 private:
  Record wanted_;
  Record compared_;  // Ones in the bits that count.
};

// The component mask that names these fields.
template <typename... Fields>
constexpr uint64_t ComponentsOf(const Fields&... fields) {
  return (fields.component | ...);
}

}  // namespace weft::sm::sa
