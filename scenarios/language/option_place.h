// Where a key=value stands in a scenario.
#pragma once

#include <string>
#include <utility>

namespace weft::scenarios {

using OptionPlace = std::pair<int, std::string>;  // Its line and its key.

}  // namespace weft::scenarios
