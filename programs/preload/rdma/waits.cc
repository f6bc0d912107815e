#include "programs/preload/rdma/waits.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <cstring>

namespace weft::dropin {
namespace {

// Threads do not share one, so that no lock is held across `fork`.
struct Line {
  // A program may close descriptors that it knows nothing of, and use their numbers again.
  bool IsStillOpen() const { return InodeOf(connection.socket()) == inode; }

  bool IsUsable() const { return process == getpid() && IsStillOpen(); }

  static ino_t InodeOf(int descriptor) {
    struct stat status {};
    return fstat(descriptor, &status) == 0 ? status.st_ino : 0;
  }

  Connection connection;
  const ino_t inode = InodeOf(connection.socket());
  const pid_t process = getpid();
  ino_t last_file = 0;
};

void DropLine(void* held) {
  auto* line = static_cast<Line*>(held);
  if (!line->IsStillOpen()) line->connection.Disown();
  delete line;
}

// A thread_local's destructor would run before the exit handlers that close devices.
pthread_key_t LineKey() {
  static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
  static constinit pthread_key_t key{};
  pthread_once(&once, [] { pthread_key_create(&key, DropLine); });
  return key;
}

Answer GiveMemory(Connection& connection) {
  const std::array memory{open("/proc/self/mem", O_RDWR | O_CLOEXEC)};
  if (memory[0] < 0) {
    const int error = errno;
    if (error == EMFILE) return {-error};
    connection.Call({.operation = Operation::kLack},
                    std::string("verbs need /proc/self/mem: ") + std::strerror(error));
    return {-error};
  }
  Answer answer = connection.Call({.operation = Operation::kMemory}, "", memory);
  close(memory[0]);
  return answer;
}

}  // namespace

std::string_view OwnNodes() {
  const char* nodes = std::getenv(kNodeVariable);
  return nodes == nullptr ? "" : nodes;
}

Answer Ask(Request request, std::string_view body) { return Connection().Call(request, body); }

Answer AskAboutNodes(Request request) { return Explained(Ask(request, OwnNodes())); }

Answer AskWithMemory(Request request, std::string_view body, std::span<const int> descriptors,
                     ino_t file) {
  const Uncancellable uncancellable;
  auto* line = static_cast<Line*>(pthread_getspecific(LineKey()));
  if (line == nullptr || !line->IsUsable()) {
    if (line != nullptr) DropLine(line);
    pthread_setspecific(LineKey(), nullptr);
    line = new Line;
    if (Answer given = GiveMemory(line->connection); given.result < 0) {
      DropLine(line);
      return given;
    }
    pthread_setspecific(LineKey(), line);
  }
  Answer answer = line->connection.Call(request, body, descriptors);
  line->last_file = answer.result < 0 ? 0 : file;
  return answer;
}

bool TellWithoutWaiting(ino_t file, std::string_view command) {
  auto* line = static_cast<Line*>(pthread_getspecific(LineKey()));
  return line != nullptr && line->last_file == file && line->IsUsable() &&
         line->connection.Tell({.operation = Operation::kDoorbell}, command);
}

int AwaitCmEvent(int channel) {
  char byte = 0;
  const ssize_t count = read(channel, &byte, sizeof(byte));
  if (count < 0) return errno;
  return count == 0 ? EIO : 0;
}

// The server and the peer may need this processor to make the completion.
void OnEmptyPoll() { sched_yield(); }

}  // namespace weft::dropin
