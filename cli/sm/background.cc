#include "cli/sm/background.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>

namespace weft::cli {
namespace {

[[noreturn]] void AwaitStartAndExit(pid_t child, const umad::Descriptor& started) {
  char byte = 0;
  if (read(started.get(), &byte, 1) == 1) _exit(0);
  int status = 0;
  waitpid(child, &status, 0);
  _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

}  // namespace

absl::StatusOr<Background> Background::Enter() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return absl::ErrnoToStatus(errno, "cannot go into the background");
  }
  const umad::Descriptor callers(ends[0]);
  umad::Descriptor ours(ends[1]);
  const pid_t child = fork();
  if (child < 0) return absl::ErrnoToStatus(errno, "cannot go into the background");
  if (child > 0) {
    ours.Close();
    AwaitStartAndExit(child, callers);
  }
  setsid();
  return Background(std::move(ours));
}

void Background::Detach() {
  const umad::Descriptor null(open("/dev/null", O_RDWR | O_CLOEXEC));
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(null.get(), stream);
  const char byte = 1;
  send(started_.get(), &byte, 1, MSG_NOSIGNAL);
  started_.Close();
}

}  // namespace weft::cli
