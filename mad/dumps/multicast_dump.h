// Reads multicast forwarding tables as `dump_fts -M` and `ibroute -M` print them, also with -n, or
// as OpenSM's opensm.mcfdbs has them. Prompts, warnings and unicast tables between them are passed
// over.
#pragma once

#include <map>
#include <vector>

#include "absl/status/statusor.h"
#include "mad/ids.h"
#include "mad/support/text_file.h"

namespace weft::mad {

struct MulticastDump {
  struct Table {
    int line = 0;                                  // Of its heading.
    std::map<Lid, std::vector<PortNumber>> ports;  // By MLID. Each list rises, and is not empty.
  };

  std::map<Guid, Table> tables;  // By the switch's GUID. There is at least one.
  // OpenSM's file leaves out the switches that are in no tree.
  bool lists_empty_tables = true;
};

// Whether the file has a heading of `dump_fts -M`.
bool HasMulticastTables(const TextFile& file);

// INVALID_ARGUMENT, with the line, for a table that is garbled, cut short or contradicts another.
absl::StatusOr<MulticastDump> ReadMulticastDump(const TextFile& file);

}  // namespace weft::mad
