// This machine's ports, as libibumad shows them. Reading them sends no MAD.
#pragma once

#include <optional>
#include <vector>

#include "mad/umad/port_choice.h"

namespace weft::umad {

// By adapter name, then number. Each has GID 0 alone, which is all that libibumad knows.
std::vector<LocalPort> ListLocalPorts();

// What `port` looks like now; nothing if it cannot be read.
std::optional<LocalPort> ReadAgain(const LocalPort& port);

}  // namespace weft::umad
