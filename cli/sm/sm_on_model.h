// `weft sm --fabric`: the Subnet Manager on a simulated fabric.
#pragma once

#include "absl/status/statusor.h"
#include "cli/sm/sm_command.h"
#include "sm/config/configuration.h"
#include "sm/subnet_manager.h"

namespace weft::cli {

// Runs to the first settled sweep, and then until SIGINT or SIGTERM unless `flags` ask for no more.
absl::StatusOr<sm::Summary> ManageModelledSubnet(const SmFlags& flags,
                                                 const sm::Configuration& configuration);

}  // namespace weft::cli
