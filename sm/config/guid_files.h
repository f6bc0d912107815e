// OpenSM's files that have a GUID at the start of each line.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "mad/ids.h"
#include "mad/support/text_file.h"
#include "sm/config/lid_store.h"

namespace weft::sm {

// A root_guid_file or cn_guid_file. Errors are INVALID_ARGUMENT, as "FILE:LINE: CAUSE".
absl::StatusOr<std::vector<Guid>> ParseGuidList(const TextFile& file);

// A node name map, with lines such as: 0x0002c90300000004 "leaf 3". Of several names for one GUID
// the first counts. Errors are as above.
absl::StatusOr<std::map<Guid, std::string>> ParseNodeNameMap(const TextFile& file);

// The guid2lid cache. A damaged cache must not keep an SM from starting, so lines that cannot be
// read are passed over, and one entry of `warnings` tells of them.
std::vector<LidRange> ParseGuid2Lid(const TextFile& file, std::vector<std::string>& warnings);
std::string FormatGuid2Lid(absl::Span<const LidRange> ranges);

}  // namespace weft::sm
