// `weft sm --backend umad`: the Subnet Manager as a daemon on a real port.
#pragma once

#include "absl/status/statusor.h"
#include "cli/sm/sm_command.h"
#include "mad/support/text_file.h"
#include "sm/config/configuration.h"
#include "sm/subnet_manager.h"

namespace weft::cli {

// Returns on SIGINT or SIGTERM, or at the first settled sweep if `flags` ask for no more. The log
// names `files`, which `configuration` was read from.
absl::StatusOr<sm::Summary> ManageRealSubnet(const SmFlags& flags,
                                             const sm::Configuration& configuration,
                                             const FileTexts& files);

}  // namespace weft::cli
