#include "programs/time/debugger.h"

#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace weft::programs {
namespace {

// Oldest first, which is the order in which gdb numbers them.
std::vector<std::filesystem::path> ThreadsOf(pid_t pid) {
  std::error_code ignored;
  return {std::filesystem::directory_iterator(absl::StrCat("/proc/", pid, "/task"), ignored), {}};
}

bool IsTraced(const std::filesystem::path& thread) {
  std::ifstream status(thread / "status");
  for (std::string line; std::getline(status, line);) {
    if (absl::StartsWith(line, "TracerPid:")) return line != "TracerPid:\t0";
  }
  return false;
}

// gdb takes the threads one by one. One that it has not reached would run on, or die of a SIGINT.
bool IsAttached(pid_t pid) { return std::ranges::all_of(ThreadsOf(pid), IsTraced); }

// gdb's number for the thread that has failed, or else for the first.
ptrdiff_t ThreadToShow(Process& process) {
  const lockstep::Baton& baton = process.baton();
  if (baton.report == lockstep::Report::kWaiting) return 1;
  const std::vector<std::filesystem::path> threads = ThreadsOf(process.pid());
  const std::filesystem::path running = absl::StrCat(baton.running_thread.load());
  return std::ranges::find(threads, running, &std::filesystem::path::filename) - threads.begin() +
         1;
}

bool HasEnded(pid_t pid) {
  siginfo_t end{};
  return waitid(P_PID, pid, &end, WEXITED | WNOHANG | WNOWAIT) != 0 || end.si_pid != 0;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Debugger>> Debugger::Attach(Process& process) {
  const std::string pid = absl::StrCat(process.pid());
  const std::string choice = absl::StrCat("thread ", ThreadToShow(process));
  // libthread_db would take the virtual thread IDs for real ones. A crash stops the program in the
  // end, so its SIGSEGV can pass as those of rdtsc do.
  const std::array<const char*, 13> words{
      "gdb",  "-q",
      "-iex", "set libthread-db-search-path /dev/null",
      "-iex", "set sysroot /",
      "-ex",  "handle SIGSYS SIGSEGV SIGPIPE nostop noprint pass",
      "-ex",  choice.c_str(),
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
  while (!IsAttached(process.pid()) && !HasEnded(gdb)) usleep(10'000);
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
  if (IsAttached(process_.pid())) tgkill(process_.pid(), process_.baton().running_thread, SIGINT);
}

}  // namespace weft::programs
