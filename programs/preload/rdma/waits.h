// Every way in which a verbs or rdma_cm call of a program waits for the fabric. Besides these, a
// program waits only in its own `read` and `poll` of event pipes.
#pragma once

#include <sys/types.h>

#include <span>
#include <string_view>

#include "programs/preload/connection.h"

namespace weft::dropin {

// One request on a connection of its own.
Answer Ask(Request request, std::string_view body);
// The same, with the program's nodes as the body. The cause of a failure is printed, once.
Answer AskAboutNodes(Request request);

// One request on this thread's lasting connection, which has given the server the process's memory.
// For a kCommand, `file` is the inode of the first descriptor.
Answer AskWithMemory(Request request, std::string_view body, std::span<const int> descriptors = {},
                     ino_t file = 0);
// Sends a kDoorbell, and does not wait. False unless this thread's last command went to `file`.
bool TellWithoutWaiting(ino_t file, std::string_view command);

// Takes the byte that stands for an event of an rdma_cm channel, as a read of it would wait or
// fail. Returns 0 or an errno. The thread can be cancelled here.
int AwaitCmEvent(int channel);

// A poll has found a completion queue empty, and the program is likely to poll again.
void OnEmptyPoll();

// The value of WEFT_NODE.
std::string_view OwnNodes();

}  // namespace weft::dropin
