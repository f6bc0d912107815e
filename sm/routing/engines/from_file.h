// The `file` engine: tables as someone else computed them, right or wrong. It promises nothing.
#pragma once

#include "mad/dumps/table_dump.h"
#include "sm/routing/engine.h"

namespace weft::sm::routing {

// An entry that names a port's GUID follows that port to the LID that it has now.
// FAILED_PRECONDITION if a switch has no table in `dump`.
absl::StatusOr<Routes> RouteFromFile(const Graph& graph, const mad::TableDump& dump);

}  // namespace weft::sm::routing
