// The cause and the remedy behind each errno with which a port refuses us.
#pragma once

#include "absl/status/status.h"
#include "mad/transport.h"
#include "mad/umad/port_choice.h"

namespace weft::umad {

absl::Status CannotOpen(const LocalPort& port, int error);
absl::Status CannotRegister(const LocalPort& port, const mad::Registration& registration,
                            int error);
absl::Status CannotClaimIsSm(const LocalPort& port, int error);

}  // namespace weft::umad
