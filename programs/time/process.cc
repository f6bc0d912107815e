#include "programs/time/process.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <ctime>

#include "absl/strings/str_cat.h"
#include "mad/support/text.h"

namespace weft::programs {
namespace {

using lockstep::Baton;
using lockstep::Holder;

// Of processor time with no switch point, after which a program is taken to be in an endless loop.
constexpr time_t kLongestRunSeconds = 10;

std::vector<char*> PointersTo(const std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (const std::string& text : texts) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

// All that the child needs, since it may not allocate.
struct Inheritance {
  const Launch& launch;
  std::vector<char*> arguments = PointersTo(launch.arguments);
  std::vector<char*> environment = PointersTo(launch.environment);
  std::array<std::array<int, 2>, 5> descriptors{};  // Ours, and the number that each gets.
  pid_t parent = getpid();
  volatile int error = 0;
};

bool SetLimit(int resource, rlim_t soft, rlim_t hard) {
  rlimit limit{};
  getrlimit(resource, &limit);
  limit = {soft, std::min(limit.rlim_max, hard)};
  return setrlimit(resource, &limit) == 0;
}

// Leaves the child nothing that differs from one start of `weft` to the next.
void Become(Inheritance& given) {
  constexpr rlim_t kStackBytes = 8 << 20;
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  umask(S_IWGRP | S_IWOTH);
  prctl(PR_SET_PTRACER, given.parent);  // For our debugger, where Yama is in force.
  // Its own group keeps Ctrl-C from it. A session would be scheduled apart from ours, and on a busy
  // machine each handover would then wait for other people's time slices.
  bool is_ready =
      prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == given.parent && setpgid(0, 0) == 0 &&
      personality(ADDR_NO_RANDOMIZE) >= 0 &&
      SetLimit(RLIMIT_NOFILE, lockstep::kWaitsDescriptor + 1, lockstep::kMaxDescriptors) &&
      SetLimit(RLIMIT_STACK, kStackBytes, RLIM_INFINITY) && SetLimit(RLIMIT_CORE, 0, 0) &&
      chdir(given.launch.directory.c_str()) == 0 && close_range(0, ~0U, CLOSE_RANGE_CLOEXEC) == 0;
  for (const auto& [ours, theirs] : given.descriptors) is_ready &= dup2(ours, theirs) == theirs;
  if (is_ready) execve(given.launch.path.c_str(), given.arguments.data(), given.environment.data());
  given.error = errno;
}

// Unlike fork, this costs the same however large the simulation is.
pid_t StartChild(Inheritance& given) {
  const pid_t child = vfork();  // NOLINT(bugprone-unsafe-functions)
  if (child != 0) return child;
  Become(given);
  _exit(EXIT_FAILURE);
}

time_t ProcessorSecondsOf(pid_t pid) {
  clockid_t clock{};
  timespec used{};
  if (clock_getcpuclockid(pid, &clock) == 0) clock_gettime(clock, &used);
  return used.tv_sec;
}

absl::Status CannotStart(int error) {
  return absl::UnavailableError(absl::StrCat("cannot be started: ", std::strerror(error)));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Process>> Process::Start(const Launch& launch,
                                                        absl::FunctionRef<void(Baton&)> prepare) {
  std::unique_ptr<Process> process(new Process);
  const umad::Descriptor shared(memfd_create("weft-baton", MFD_CLOEXEC));
  const umad::Descriptor input(open("/dev/null", O_RDONLY | O_CLOEXEC));
  process->waits_ = umad::Descriptor(epoll_create1(EPOLL_CLOEXEC));
  std::array<int, 2> ends{};
  if (!input.is_open() || !process->waits_.is_open() ||
      ftruncate(shared.get(), sizeof(Baton)) != 0 || pipe2(ends.data(), O_CLOEXEC) != 0) {
    return CannotStart(errno);
  }
  process->output_ = umad::Descriptor(ends[0]);
  const umad::Descriptor output(ends[1]);
  fcntl(ends[0], F_SETFL, O_NONBLOCK);
  void* memory = mmap(nullptr, sizeof(Baton), PROT_READ | PROT_WRITE, MAP_SHARED, shared.get(), 0);
  if (memory == MAP_FAILED) return CannotStart(errno);
  process->baton_ = new (memory) Baton;
  prepare(*process->baton_);

  Inheritance given{.launch = launch,
                    .descriptors = {{{input.get(), STDIN_FILENO},
                                     {output.get(), STDOUT_FILENO},
                                     {output.get(), STDERR_FILENO},
                                     {shared.get(), lockstep::kBatonDescriptor},
                                     {process->waits(), lockstep::kWaitsDescriptor}}}};
  std::signal(SIGCHLD, SIG_DFL);  // Were it ignored, a child's ID could pass to a stranger.
  process->pid_ = StartChild(given);
  if (process->pid_ < 0) return CannotStart(errno);
  if (given.error != 0) return CannotStart(given.error);
  return process;
}

Process::~Process() {
  if (pid_ > 0) {
    kill(pid_, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(pid_, nullptr, 0));
  }
  if (baton_ != nullptr) munmap(baton_, sizeof(Baton));
}

absl::Status Process::AwaitBaton() {
  uint64_t points = UINT64_MAX;
  time_t at_last_point = 0;
  while (baton_->holder != Holder::kWeft) {
    // A timer that is due before the kernel's next tick is dear to set.
    const timespec patience{0, baton_->spins_on_memory ? 50'000 : 10'000'000};
    if (syscall(SYS_futex, &baton_->holder, FUTEX_WAIT, Holder::kProgram, &patience) == 0 ||
        errno != ETIMEDOUT) {
      continue;
    }
    siginfo_t end{};
    waitid(P_PID, pid_, &end, WEXITED | WNOHANG | WNOWAIT);
    if (end.si_pid != 0) {
      return absl::AbortedError(
          end.si_code == CLD_EXITED
              ? absl::StrCat("ended with status ", end.si_status, " before it could run")
              : absl::StrCat("was ended by a real SIG", sigabbrev_np(end.si_status)));
    }
    const time_t used = ProcessorSecondsOf(pid_);
    if (std::exchange(points, baton_->switch_points) != points) at_last_point = used;
    baton_->has_run_too_long = used - at_last_point > kLongestRunSeconds;
    if (is_probed_) tgkill(pid_, baton_->running_thread, lockstep::kProbeSignal);
  }
  baton_->has_run_too_long = false;
  return absl::OkStatus();
}

absl::Status Process::Run(lockstep::Order order) {
  baton_->order = order;
  baton_->holder = Holder::kProgram;
  syscall(SYS_futex, &baton_->holder, FUTEX_WAKE, 1);
  return AwaitBaton();
}

}  // namespace weft::programs
