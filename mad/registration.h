// What a Registration claims, by the kernel's rules, for every Transport.
#pragma once

#include "absl/status/status.h"
#include "mad/transport.h"

namespace weft::mad {

// INVALID_ARGUMENT for what the kernel would not register.
absl::Status CheckRegistration(const Registration& registration);

// Whether the two claim a method in common, and so cannot be on one port.
bool Overlap(const Registration& a, const Registration& b);

bool Claims(const Registration& registration, const Mad& request);

}  // namespace weft::mad
