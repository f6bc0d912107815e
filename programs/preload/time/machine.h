// The machine that every program sees: two processors, its node's name, and seeded random bytes.
#pragma once

#include <cstddef>
#include <string_view>

#include "programs/preload/time/call.h"

namespace weft::lockstep {

void FillWithRandomBytes(void* bytes, size_t size);

// Opens the files that tell of the machine or of the moment, such as /proc/cpuinfo. Returns nothing
// for other paths.
Result OpenMachineFile(std::string_view path);

}  // namespace weft::lockstep
