// Reads OpenSM's partitions.conf.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "mad/support/text_file.h"
#include "sm/config/partition_config.h"

namespace weft::sm {

// The result is empty if the file has no rule at all. Otherwise the default partition comes first,
// even if no rule is for it. What OpenSM would pass over with a complaint is added to `warnings`.
// Errors are INVALID_ARGUMENT, and both read "FILE:LINE: CAUSE".
absl::StatusOr<std::vector<Partition>> ParsePartitionsConf(const TextFile& file,
                                                           std::vector<std::string>& warnings);

}  // namespace weft::sm
