// Reads OpenSM's opensm.conf, and the files that it names.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "mad/ids.h"
#include "mad/support/text_file.h"
#include "sm/config/options.h"

namespace weft::sm {

// Lays the file's settings over `options`, which an error leaves as they were. The options that
// Weft lacks are named in one entry of `warnings`. A relative path in the file counts from the
// file's own folder. Errors are INVALID_ARGUMENT, as "FILE:LINE: CAUSE".
absl::Status ParseOpenSmConf(const TextFile& file, Options& options,
                             std::vector<std::string>& warnings);
absl::Status ReadOpenSmConf(const std::string& path, Options& options,
                            std::vector<std::string>& warnings);

// A list such as OpenSM's root_guid_file: one GUID a line.
absl::StatusOr<std::vector<Guid>> ReadGuidList(const std::string& path);

}  // namespace weft::sm
