#include "tests/support/background_process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <utility>

#include "mad/support/check.h"

namespace weft::test {
namespace {

int Occurrences(const std::string& text, const std::string& part) {
  int count = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

// In the child. `streams` become its standard input, output and error.
[[noreturn]] void BecomeProgram(std::vector<std::string> argv, const ProcessOptions& options,
                                const std::array<int, 3>& streams, pid_t parent) {
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(127);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  std::signal(SIGPIPE, SIG_DFL);
  for (int fd = 0; fd < 3; ++fd) dup2(streams[fd], fd);
  for (const auto& [name, value] : options.environment) setenv(name.c_str(), value.c_str(), 1);

  std::vector<char*> words(argv.size() + 1);
  for (size_t i = 0; i < argv.size(); ++i) words[i] = argv[i].data();
  if (options.directory.empty() || chdir(options.directory.c_str()) == 0) {
    execvp(words[0], words.data());
  }
  std::perror(words[0]);
  _exit(127);
}

}  // namespace

bool Eventually(const std::function<bool()>& condition, std::chrono::seconds limit) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  while (!condition()) {
    if (std::chrono::steady_clock::now() >= deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  return true;
}

BackgroundProcess::BackgroundProcess(const std::vector<std::string>& argv,
                                     const ProcessOptions& options) {
  std::array<int, 2> input{};
  WEFT_CHECK(pipe2(input.data(), O_CLOEXEC) == 0, "a test can make a pipe");
  const auto capture = [this](const std::string& name) {
    return open(files_.Write(name, "").c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
  };
  const std::array<int, 3> streams = {input[0], capture("out"), capture("err")};
  const pid_t parent = getpid();
  pid_ = fork();
  WEFT_CHECK(pid_ >= 0, "a test can start a process");
  if (pid_ == 0) BecomeProgram(argv, options, streams, parent);
  setpgid(pid_, pid_);  // On both sides, since either may run first.
  for (const int fd : streams) close(fd);
  input_ = input[1];
}

BackgroundProcess::~BackgroundProcess() {
  CloseInput();
  kill(-pid_, SIGKILL);
  kill(pid_, SIGKILL);  // It may have left its group.
  waitpid(pid_, nullptr, 0);
}

void BackgroundProcess::Write(const std::string& text) const {
  const auto previous = std::signal(SIGPIPE, SIG_IGN);
  EXPECT_EQ(write(input_, text.data(), text.size()), std::ssize(text)) << output();
  std::signal(SIGPIPE, previous);
}

void BackgroundProcess::CloseInput() {
  if (input_ >= 0) close(std::exchange(input_, -1));
}

testing::AssertionResult BackgroundProcess::WaitForOutput(const std::string& text, int count,
                                                          std::chrono::seconds limit) {
  const auto printed = [&] { return Occurrences(output(), text) >= count; };
  Eventually([&] { return !running() || printed(); }, limit);
  if (printed()) return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << "the process " << (running() ? "did not print" : "ended without printing") << " '"
         << text << "' " << count << " time(s):\n"
         << output();
}

void BackgroundProcess::Signal(int signal) {
  if (running()) kill(pid_, signal);
}

bool BackgroundProcess::running() {
  // Left unreaped until the destructor, so that its ID cannot pass to another process.
  siginfo_t info{};
  if (!status_ && waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) == 0 &&
      info.si_pid != 0) {
    status_ = info.si_code == CLD_EXITED ? info.si_status : 128 + info.si_status;
  }
  return !status_;
}

std::optional<int> BackgroundProcess::Wait(std::chrono::seconds limit) {
  Eventually([this] { return !running(); }, limit);
  return status_;
}

}  // namespace weft::test
