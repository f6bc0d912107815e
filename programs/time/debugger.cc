#include "programs/time/debugger.h"

#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace weft::programs {
namespace {

bool IsTraced(pid_t pid) {
  std::ifstream status(absl::StrCat("/proc/", pid, "/status"));
  for (std::string line; std::getline(status, line);) {
    if (absl::StartsWith(line, "TracerPid:")) return line != "TracerPid:\t0";
  }
  return false;
}

bool HasEnded(pid_t pid) {
  siginfo_t end{};
  return waitid(P_PID, pid, &end, WEXITED | WNOHANG | WNOWAIT) != 0 || end.si_pid != 0;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Debugger>> Debugger::Attach(Process& process) {
  const std::string pid = absl::StrCat(process.pid());
  // libthread_db would take the virtual thread IDs for real ones. A crash stops the program in the
  // end, so its SIGSEGV can pass as those of rdtsc do.
  const std::array<const char*, 11> words{
      "gdb",  "-q",
      "-iex", "set libthread-db-search-path /dev/null",
      "-iex", "set sysroot /",
      "-ex",  "handle SIGSYS SIGSEGV SIGPIPE nostop noprint pass",
      "-p",   pid.c_str(),
      nullptr};
  std::fflush(nullptr);
  pid_t gdb = 0;
  if (const int error =
          posix_spawnp(&gdb, "gdb", nullptr, nullptr, const_cast<char**>(words.data()), environ)) {
    return absl::UnavailableError(absl::StrCat("cannot run gdb: ", std::strerror(error)));
  }
  process.StopProbing();
  std::unique_ptr<Debugger> debugger(new Debugger(process, gdb));
  while (!IsTraced(process.pid()) && !HasEnded(gdb)) usleep(10'000);
  return debugger;
}

// Ctrl-C is for gdb.
Debugger::Debugger(Process& process, pid_t gdb)
    : process_(process), gdb_(gdb), on_interrupt_(std::signal(SIGINT, SIG_IGN)) {}

Debugger::~Debugger() {
  TEMP_FAILURE_RETRY(waitpid(gdb_, nullptr, 0));
  std::signal(SIGINT, on_interrupt_);
}

void Debugger::Interrupt() {
  if (IsTraced(process_.pid())) tgkill(process_.pid(), process_.baton().running_thread, SIGINT);
}

}  // namespace weft::programs
