// The records that OpenSM dumps into its log at the debug level, such as "MCMember Record dump:".
#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "mad/wire/mad.h"

namespace weft::scenarios {

// The attribute of the dump that begins with this line of the log, if it is one that we read.
std::optional<mad::AttributeId> AttributeOfDump(absl::string_view line);

// Writes one line of the dump into the record of `request`, which is an SA MAD of that attribute.
// False if the label has no place there. INVALID_ARGUMENT if the value does not suit its place.
absl::StatusOr<bool> WriteDumpedValue(absl::string_view label, absl::string_view value,
                                      mad::Mad& request);

}  // namespace weft::scenarios
