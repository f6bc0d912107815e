#include "cli/check/forked_tasks.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstring>
#include <iostream>
#include <map>
#include <string>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace weft::cli {
namespace {

struct RunningTask {
  size_t index = 0;
  int result_file = -1;
};

[[noreturn]] void RunTaskAndExit(const RunningTask& running, absl::FunctionRef<Json(size_t)> task) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const std::string text = task(running.index).dump(-1, ' ', false, Json::error_handler_t::replace);
  _exit(write(running.result_file, text.data(), text.size()) == std::ssize(text) ? 0 : 1);
}

absl::StatusOr<Json> ResultOfTask(const RunningTask& ended, int wait_status) {
  std::string text(std::max<off_t>(lseek(ended.result_file, 0, SEEK_END), 0), '\0');
  const bool is_read = pread(ended.result_file, text.data(), text.size(), 0) == std::ssize(text);
  close(ended.result_file);
  if (wait_status == 0 && is_read) return Json::parse(text);
  return absl::UnavailableError(absl::StrCat(
      "a worker ended with ",
      WIFSIGNALED(wait_status) ? absl::StrCat("the signal '", strsignal(WTERMSIG(wait_status)), "'")
                               : absl::StrCat("status ", WEXITSTATUS(wait_status))));
}

// On a terminal its line is redrawn, and in a log it is repeated now and then.
class TaskProgress {
 public:
  TaskProgress(size_t total, absl::string_view plural) : total_(total), plural_(plural) {}
  TaskProgress(const TaskProgress&) = delete;
  TaskProgress& operator=(const TaskProgress&) = delete;
  ~TaskProgress() {
    if (on_terminal_ && shown_ != start_) std::cerr << "\x1b[K";
  }

  void CountOne() {
    ++done_;
    const Clock::time_point now = Clock::now();
    if (now - shown_ < std::chrono::milliseconds(on_terminal_ ? 250 : 10'000)) return;
    shown_ = now;
    const double seconds = std::chrono::duration<double>(now - start_).count();
    std::cerr << absl::StrFormat(
        "%d of %d %s in %.0f s; about %.0f s to go%s", done_, total_, plural_, seconds,
        seconds * static_cast<double>(total_ - done_) / static_cast<double>(done_),
        on_terminal_ ? "\x1b[K\r" : "\n");
  }

 private:
  using Clock = std::chrono::steady_clock;

  const size_t total_;
  const absl::string_view plural_;
  const bool on_terminal_ = isatty(STDERR_FILENO) != 0;
  const Clock::time_point start_ = Clock::now();
  Clock::time_point shown_ = start_;
  size_t done_ = 0;
};

}  // namespace

absl::StatusOr<std::vector<Json>> RunForked(size_t count, absl::string_view plural, int jobs,
                                            absl::FunctionRef<Json(size_t)> task) {
  // Whoever started us may have left it ignored, and then no child could be waited for.
  std::signal(SIGCHLD, SIG_DFL);
  TaskProgress progress(count, plural);
  std::vector<Json> results(count);
  std::map<pid_t, RunningTask> children;
  const absl::Cleanup end_the_rest = [&children] {
    for (const auto& [pid, running] : children) {
      kill(pid, SIGKILL);
      waitpid(pid, nullptr, 0);
      close(running.result_file);
    }
  };
  for (size_t next = 0; next < count || !children.empty();) {
    if (next < count && std::ssize(children) < jobs) {
      const RunningTask running{next++, memfd_create("weft-task", 0)};
      const pid_t pid = running.result_file < 0 ? -1 : fork();
      if (pid < 0) {
        return absl::UnavailableError(
            absl::StrCat("cannot start a worker: ", std::strerror(errno)));
      }
      if (pid == 0) RunTaskAndExit(running, task);
      children[pid] = running;
      continue;
    }
    int wait_status = 0;
    const auto ended = children.extract(wait(&wait_status));
    if (ended.empty()) continue;
    absl::StatusOr<Json> result = ResultOfTask(ended.mapped(), wait_status);
    if (!result.ok()) return result.status();
    results[ended.mapped().index] = *std::move(result);
    progress.CountOne();
  }
  return results;
}

}  // namespace weft::cli
