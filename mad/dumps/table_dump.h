// Reads unicast forwarding tables as dump_fts and ibroute print them, or as OpenSM's
// opensm-lfts.dump and opensm.fdbs have them. Prompts, warnings and multicast tables between them
// are passed over.
#pragma once

#include <map>
#include <vector>

#include "absl/status/statusor.h"
#include "mad/ids.h"
#include "mad/support/text_file.h"

namespace weft::mad {

struct TableDump {
  struct Table {
    int line = 0;                   // Of its heading.
    Lid own_lid;                    // 0 if the heading gives a directed path.
    std::vector<PortNumber> ports;  // By LID; kNoRoute where it has no entry.
  };

  std::map<Guid, Table> tables;   // By the switch's GUID. There is at least one.
  std::map<Guid, Lid> lids;       // The lowest LID of each port that an entry names.
  std::map<Guid, Lid> last_lids;  // The highest.
};

// INVALID_ARGUMENT, with the line, for a table that is garbled, cut short or contradicts another.
absl::StatusOr<TableDump> ReadTableDump(const TextFile& file);

}  // namespace weft::mad
