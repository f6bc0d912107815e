// A MAD as a line of text.
#pragma once

#include <cstdint>
#include <string>

#include "mad/wire/mad.h"

namespace weft::mad {

enum class Detail : uint8_t {
  kBrief,  // The few fields that tell one MAD of a type from the next.
  kFull,   // Every field that is not zero.
};

// "REP local_comm_id=0x1c2a0001 ...", in the syntax of a scenario, and safe for a terminal.
std::string Describe(const Mad& mad, Detail detail);

}  // namespace weft::mad
