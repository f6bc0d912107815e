// TCP and UDP between the programs of a run. Local sockets stand for them, named by the run, the
// address and the port: they deliver at once, have no timers of their own, and reach nobody else.
#pragma once

#include <sys/socket.h>

#include <cstdint>

namespace weft::lockstep {

// Each tries once.
int64_t SendToNetwork(int number, const msghdr& message, int flags);
int64_t ReceiveFromNetwork(int number, msghdr& message, int flags);

}  // namespace weft::lockstep
