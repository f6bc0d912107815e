#include "cli/serve/signals.h"

#include <cerrno>
#include <csignal>
#include <utility>

#include "mad/umad/descriptor.h"

namespace weft::cli {

absl::StatusOr<Handle> WatchSignals(programs::Pacer& pacer, std::initializer_list<int> signals,
                                    std::function<void(const signalfd_siginfo&)> on_signal) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  umad::Descriptor source(signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!source.is_open()) return absl::ErrnoToStatus(errno, "cannot wait for signals");
  sigprocmask(SIG_BLOCK, &set, nullptr);
  const int fd = source.get();
  Handle watch = pacer.Watch(fd, POLLIN, [fd, on_signal = std::move(on_signal)] {
    signalfd_siginfo info{};
    while (read(fd, &info, sizeof(info)) > 0) on_signal(info);
  });
  return Handle([source = std::move(source), watch = std::move(watch)] {});
}

}  // namespace weft::cli
