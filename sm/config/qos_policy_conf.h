// Reads OpenSM's QoS policy file: port groups, levels, match rules and the short `qos-ulps` form.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "mad/support/text_file.h"
#include "sm/config/qos_policy.h"

namespace weft::sm {

// The result is never null. What is read but has no effect, as in OpenSM, is added to `warnings`.
// Errors are INVALID_ARGUMENT, and both read "FILE:LINE: CAUSE".
absl::StatusOr<std::shared_ptr<const QosPolicy>> ParseQosPolicy(const TextFile& file,
                                                                std::vector<std::string>& warnings);

}  // namespace weft::sm
