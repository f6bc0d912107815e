// `device`: gives ports, cables and nodes other capabilities than the default ones.
#pragma once

#include "scenarios/statements/statements.h"

namespace weft::scenarios {

Step ReadDevice(Arguments& arguments);

// Reads rate=, as in rate=4xEDR, if it is there.
std::optional<mad::LinkRate> ReadLinkRate(Arguments& arguments);

}  // namespace weft::scenarios
