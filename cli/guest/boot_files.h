// What a guest boots from, and what it is told to run.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace weft::cli {

struct BootFiles {
  std::string kernel;
  std::string initramfs;
  std::string accelerators;  // For qemu, in the order of preference.
};

// Runs programs/guest/boot/prepare.sh, which takes long only the first time for each kernel.
absl::StatusOr<BootFiles> PrepareBootFiles(const std::optional<std::string>& kernel);

// Takes out of this process's environment what leads programs to the served fabric's libraries.
void DropPreloadedLibraries();

// The script for programs/guest/boot/init.sh that runs `command` in `folder`, with our environment.
std::string OrdersFor(const std::string& node, const std::string& folder,
                      const std::vector<std::string>& command);

}  // namespace weft::cli
