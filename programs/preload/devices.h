// How libibumad's names for adapters and ports become the server's.
#pragma once

#include "programs/preload/connection.h"

namespace weft::dropin {

// Asks for kIsSmPath or kOpen. A null name and port 0 stand for the default, as in libibumad.
Answer CallAboutPort(Connection& connection, Operation operation, const char* ca_name, int port);

}  // namespace weft::dropin
