// The form of ibnetdiscover, ibdiagnet and ibsim: a heading for each node, then a line for each of
// its cables.
#pragma once

#include "absl/status/statusor.h"
#include "fabric/topology/draft.h"
#include "mad/support/text_file.h"

namespace weft::fabric {

// Passes over lines that are no part of the form, such as prompts and warnings. That cannot lose a
// node or a cable unnoticed, since each cable is listed from both ends.
absl::StatusOr<Draft> ParseNodeRecords(const TextFile& file);

}  // namespace weft::fabric
