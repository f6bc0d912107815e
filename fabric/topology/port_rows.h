// The forms that give each port a line of its own: `ibnetdiscover -p` and iblinkinfo.
#pragma once

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "fabric/topology/draft.h"
#include "mad/support/text_file.h"

namespace weft::fabric {

struct RowEnd {
  Guid guid;  // Of the port. iblinkinfo gives a peer's only with --line.
  Lid lid;
  PortNumber port = 0;
  absl::string_view description;  // Points into the file.
};

struct PortRow {
  int line = 0;
  std::optional<mad::NodeType> type;  // `iblinkinfo --line` does not say.
  RowEnd own;
  std::optional<RowEnd> peer;
  std::optional<mad::LinkRate> rate;
};

// Each gives no rows for a file of another form.
absl::StatusOr<std::vector<PortRow>> ParsePortsReport(const TextFile& file);
absl::StatusOr<std::vector<PortRow>> ParseLinkInfo(const TextFile& file);

// Rows do not give an adapter's own GUID. Ports with one description, whose GUIDs less their
// numbers are equal, are taken for one adapter with that GUID.
absl::StatusOr<Draft> GatherRows(std::vector<PortRow> rows, const TextFile& file);

}  // namespace weft::fabric
