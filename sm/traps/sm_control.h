// What one SM can ask of another.
#pragma once

#include <cstdint>

namespace weft::sm {

// The modifier of a Set(SMInfo).
enum class SmControl : uint32_t {
  kHandover = 1,
  kAcknowledge = 2,
  kDisable = 3,
  kStandby = 4,
  kDiscover = 5
};

}  // namespace weft::sm
