// The .lst form, which OpenSM writes as opensm-subnet.lst and ibdiagnet as ibdiagnet2.lst.
#pragma once

#include "absl/status/statusor.h"
#include "fabric/topology/draft.h"
#include "mad/support/text_file.h"

namespace weft::fabric {

// Returns an empty draft for a file of another form.
absl::StatusOr<Draft> ParseLinkList(const TextFile& file);

}  // namespace weft::fabric
