// Tells users what a file is when it is not what was asked for. The tools write many files, with
// like names.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "mad/support/text_file.h"

namespace weft::fabric {

enum class DumpKind : uint8_t { kFabric, kUnicastTables, kMulticastTables, kOther };

// `error` is why `file` could not be read as `wanted`. If the file is of another form that we know,
// returns an error that names this form and the command that gives the right one, and else `error`.
absl::Status NameOtherForm(const TextFile& file, DumpKind wanted, absl::Status error);

}  // namespace weft::fabric
