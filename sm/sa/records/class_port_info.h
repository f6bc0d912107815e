// ClassPortInfo: what this SA can do.
#pragma once

#include "sm/sa/request.h"

namespace weft::sm::sa {

Answer GetClassPortInfo(const Request& request);

}  // namespace weft::sm::sa
