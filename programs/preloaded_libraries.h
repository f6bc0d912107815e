// Where the libraries of preload/ are, and how a program is made to load them.
#pragma once

#include <initializer_list>
#include <string>

#include "absl/status/statusor.h"

namespace weft::programs {

inline constexpr const char* kRdmaLibrary = "libweft-rdma.so";
inline constexpr const char* kTimeLibrary = "libweft-time.so";

struct PreloadedLibraries {
  std::string folder;   // For LD_LIBRARY_PATH. It holds the drop-in libibumad.
  std::string preload;  // For LD_PRELOAD.
};

// Their folder is under this program's own in the build tree, and beside it when installed.
absl::StatusOr<PreloadedLibraries> FindPreloadedLibraries(std::initializer_list<const char*> names);

}  // namespace weft::programs
