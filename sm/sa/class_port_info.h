// ClassPortInfo: what this SA can do.
#pragma once

#include "sm/sa/request.h"

namespace weft::sm::sa {

Answer GetClassPortInfo();

}  // namespace weft::sm::sa
