// MADs for comparing a field table with another reader of the same bytes.
#pragma once

#include <vector>

#include "absl/strings/string_view.h"
#include "mad/wire/catalog.h"

namespace weft::test {

// The type called `name`, which must exist.
mad::MadType TypeNamed(absl::string_view name);

// The field of `type` called `name`, which must exist.
mad::FieldSpec FieldNamed(const mad::MadType& type, absl::string_view name);

// MADs of `type` whose payloads are random, reserved bits too. There are enough of them that two
// readers which agree on a field in all of them agree on its place and width, even for one bit.
std::vector<mad::Mad> RandomMads(const mad::MadType& type);

}  // namespace weft::test
