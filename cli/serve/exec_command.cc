#include "cli/serve/exec_command.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "cli/serve/session.h"
#include "cli/serve/signals.h"
#include "mad/support/paths.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"

namespace weft::cli {
namespace {

// A shell's statuses.
constexpr int kCannotExecute = 126;
constexpr int kNotFound = 127;
constexpr int kSignalBase = 128;

// Debian keeps the stock tools off an ordinary user's PATH, and a script may want `weft console`.
std::string WiderPath() {
  const char* path = std::getenv("PATH");
  return absl::StrCat(path == nullptr ? "/usr/bin:/bin" : path, ":/usr/sbin:", ProgramFolder());
}

[[noreturn]] void BecomeCommand(std::vector<std::string> words, const Environment& environment,
                                pid_t server) {
  // If the server is killed outright, the command does not live on without its fabric.
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (getppid() != server) _exit(kCannotExecute);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  for (const auto& [name, value] : environment) setenv(name.c_str(), value.c_str(), 1);
  setenv("PATH", WiderPath().c_str(), 1);
  unsetenv(dropin::kNodeVariable);  // One that we inherited belongs to another fabric.

  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  execvp(arguments[0], arguments.data());
  const int error = errno;
  std::cerr << "weft: cannot run " << Printable(words[0]) << ": " << std::strerror(error) << '\n';
  _exit(error == ENOENT ? kNotFound : kCannotExecute);
}

absl::StatusOr<ExitStatus> RunOnFabric(const std::vector<std::string>& command, Session& session,
                                       const Environment& environment) {
  pid_t child = 0;
  std::optional<int> end;
  const auto on_signal = [&](const signalfd_siginfo& signal) {
    if (end) return;
    if (signal.ssi_signo == SIGCHLD) {
      if (int status = 0; waitpid(child, &status, WNOHANG) == child) end = status;
      if (end) session.Stop();
    } else if (signal.ssi_code != SI_KERNEL || signal.ssi_signo == SIGHUP) {
      // The terminal has sent its keys' signals to the command already.
      kill(child, static_cast<int>(signal.ssi_signo));
    }
  };
  std::signal(SIGCHLD, SIG_DFL);  // Were it ignored, the command's status would be lost.
  WEFT_ASSIGN_OR_RETURN(
      const Handle signals,
      WatchSignals(session.pacer(), {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2},
                   on_signal));
  const pid_t self = getpid();
  child = fork();
  if (child < 0) return absl::ErrnoToStatus(errno, "cannot start the command");
  if (child == 0) BecomeCommand(command, environment, self);
  std::signal(SIGPIPE, SIG_IGN);
  RaiseDescriptorLimit();
  session.Serve();
  const int status = end.value_or(0);
  if (status != 0 && session.is_lacking()) return ExitStatus::kLacking;
  return static_cast<ExitStatus>(WIFEXITED(status) ? WEXITSTATUS(status)
                                                   : kSignalBase + WTERMSIG(status));
}

}  // namespace

ExitStatus ExecCommand(const ExecFlags& flags) {
  return ServeFabric(flags, [&](Session& session, const Environment& environment) {
    return RunOnFabric(flags.command, session, environment);
  });
}

}  // namespace weft::cli
