// Reads OpenSM's opensm.conf.
#pragma once

#include "absl/status/status.h"
#include "mad/support/text_file.h"
#include "sm/config/configuration.h"

namespace weft::sm {

// Lays the file's settings over `configuration`, and reads no other file. A name that looks like a
// typo gets a warning of its own. Other unknown names, such as a vendor's additions, share one.
// Errors are INVALID_ARGUMENT, as "FILE:LINE: CAUSE".
absl::Status ParseOpenSmConf(const TextFile& file, Configuration& configuration);

}  // namespace weft::sm
