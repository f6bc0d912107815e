// `device`: gives ports, cables and nodes other capabilities than the default ones.
#pragma once

#include "scenarios/statements/statements.h"

namespace weft::scenarios {

Step ReadDevice(Arguments& arguments);

}  // namespace weft::scenarios
