#include "scenarios/explore/isolation.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <deque>
#include <list>
#include <new>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "scenarios/explore/verdict.pb.h"

namespace weft::scenarios {
namespace {

constexpr int kPollMilliseconds = 100;
constexpr size_t kLongestCrashReport = 256 << 10;  // A sanitizer's summary comes last.
// Enough that a worker never waits for us, and so few that all workers end together.
constexpr size_t kIndicesInHand = 4;

// A worker exits with this if an allocation fails.
constexpr int kWorkerOutOfMemory = 3;

// A frame is the length of the message, and then the message.
std::string FrameOf(const Verdict& verdict) {
  proto::Verdict message;
  message.set_failure(verdict.failure);
  message.set_mads(verdict.mads);
  message.set_digest(verdict.digest);
  message.set_simulated_ns(verdict.simulated.count());
  message.mutable_coverage()->Add(verdict.coverage.begin(), verdict.coverage.end());
  message.mutable_deviations()->Add(verdict.deviations.begin(), verdict.deviations.end());
  for (const auto& [name, total] : verdict.rules) {
    proto::Verdict::Rule& rule = *message.add_rules();
    rule.set_name(name);
    rule.set_judged(total.judged);
    rule.set_excused(total.excused);
  }
  const size_t size = message.ByteSizeLong();
  return std::string(reinterpret_cast<const char*>(&size), sizeof size) +
         message.SerializeAsString();
}

std::optional<Verdict> TakeFrame(absl::string_view& bytes) {
  size_t size = 0;
  if (bytes.size() < sizeof size) return std::nullopt;
  std::memcpy(&size, bytes.data(), sizeof size);
  if (bytes.size() - sizeof size < size) return std::nullopt;
  proto::Verdict message;
  if (!message.ParseFromArray(bytes.data() + sizeof size, static_cast<int>(size))) {
    message.set_failure("crash: the worker's verdict is garbled");
  }
  bytes.remove_prefix(sizeof size + size);
  RuleTotals rules;
  for (const auto& rule : message.rules()) rules[rule.name()] = {rule.judged(), rule.excused()};
  return Verdict{message.failure(),
                 message.mads(),
                 Duration(message.simulated_ns()),
                 {message.coverage().begin(), message.coverage().end()},
                 {message.deviations().begin(), message.deviations().end()},
                 std::move(rules),
                 message.digest()};
}

// Reads indices from `socket`, and writes a verdict for each.
[[noreturn]] void Work(int socket, Duration time_limit,
                       absl::FunctionRef<Verdict(uint64_t)> trial) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // A terminal or a batch system signals the whole group, and the parent decides what follows.
  std::signal(SIGINT, SIG_IGN);
  std::signal(SIGTERM, SIG_IGN);
  std::set_new_handler([] { _exit(kWorkerOutOfMemory); });
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  const int64_t microseconds = std::max<int64_t>(time_limit.count() / 1000, 1);
  const itimerval limit{.it_value = {microseconds / 1'000'000, microseconds % 1'000'000}};
  std::FILE* out = fdopen(socket, "w");
  for (uint64_t index = 0; recv(socket, &index, sizeof index, MSG_WAITALL) == sizeof index;) {
    setitimer(ITIMER_PROF, &limit, nullptr);
    const std::string frame = FrameOf(trial(index));
    if (std::fwrite(frame.data(), frame.size(), 1, out) != 1 || std::fflush(out) != 0) break;
  }
  _exit(0);
}

// A child that tries the indices that it is dealt, and is killed when this goes.
class Worker {
 public:
  Worker() = default;
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() {
    if (pid_ > 0) kill(pid_, SIGKILL);
    Reap();
  }

  int descriptor() const { return socket_; }
  bool running() const { return pid_ > 0; }
  size_t in_hand() const { return hand_.size(); }

  void Deal(uint64_t index) {
    hand_.push_back(index);
    if (running()) Send(index);
  }

  absl::Status Start(Duration time_limit, absl::FunctionRef<Verdict(uint64_t)> trial) {
    std::array<int, 2> ends{};
    errors_ = memfd_create("weft-worker-errors", 0);
    if (errors_ < 0 || socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) return StartError();
    socket_ = ends[0];
    std::fflush(nullptr);  // Or the child would write what is buffered too.
    pid_ = fork();
    if (pid_ == 0) {
      dup2(errors_, STDERR_FILENO);
      Work(ends[1], time_limit, trial);
    }
    absl::Status status = pid_ < 0 ? StartError() : absl::OkStatus();
    close(ends[1]);
    for (const uint64_t index : hand_) Send(index);
    return status;
  }

  // Fails if the child ran out of memory, which says nothing about the trial.
  // REQUIRES: the descriptor is readable.
  absl::Status Collect(absl::FunctionRef<void(uint64_t, Verdict)> report) {
    std::array<char, 1 << 16> chunk;
    const ssize_t count = read(socket_, chunk.data(), chunk.size());
    if (count < 0 && errno == EINTR) return absl::OkStatus();
    // A child that dies with indices unread resets the socket.
    if (count <= 0) {
      const std::string errors = ErrorOutput();
      const int status = Reap();
      WEFT_RETURN_IF_ERROR(CheckHadMemory(status));
      Deliver({.failure = CrashReport(status, errors)}, report);
      return absl::OkStatus();
    }
    unread_.append(chunk.data(), count);
    absl::string_view rest = unread_;
    while (std::optional<Verdict> verdict = TakeFrame(rest)) Deliver(*std::move(verdict), report);
    unread_.erase(0, unread_.size() - rest.size());
    return absl::OkStatus();
  }

 private:
  static absl::Status StartError() {
    return absl::UnavailableError(absl::StrCat("cannot start a worker: ", std::strerror(errno)));
  }

  absl::Status CheckHadMemory(int status) const {
    const bool ran_out = WIFEXITED(status) && WEXITSTATUS(status) == kWorkerOutOfMemory;
    // No defect raises SIGKILL. The kernel and batch systems send it to a process that is too
    // large.
    const bool killed = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
    if (!ran_out && !killed) return absl::OkStatus();
    return absl::ResourceExhaustedError(
        absl::StrCat(ran_out ? "out of memory: a worker could not allocate"
                             : "a worker was killed, perhaps because it was out of memory,",
                     " in run ", hand_.front()));
  }

  static std::string CrashReport(int status, const std::string& errors) {
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGPROF) return std::string(kHang);
    std::string text = WIFSIGNALED(status)
                           ? absl::StrCat("crash: ", strsignal(WTERMSIG(status)))
                           : absl::StrCat("crash: exit status ", WEXITSTATUS(status));
    for (const absl::string_view line : absl::StrSplit(errors, '\n', absl::SkipEmpty())) {
      absl::StrAppend(&text, "\n  ", Printable(line));
    }
    return text;
  }

  // If the child is dead, Collect finds that out.
  void Send(uint64_t index) const { send(socket_, &index, sizeof index, MSG_NOSIGNAL); }

  void Deliver(Verdict verdict, absl::FunctionRef<void(uint64_t, Verdict)> report) {
    const uint64_t index = hand_.front();
    hand_.pop_front();
    report(index, std::move(verdict));
  }

  std::string ErrorOutput() const {
    std::string text(kLongestCrashReport, '\0');
    text.resize(std::max<ssize_t>(pread(errors_, text.data(), text.size(), 0), 0));
    return text;
  }

  // Returns the child's wait status.
  int Reap() {
    int status = 0;
    while (pid_ > 0 && waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
    }
    for (int* descriptor : {&socket_, &errors_}) {
      if (*descriptor >= 0) close(std::exchange(*descriptor, -1));
    }
    pid_ = -1;
    unread_.clear();
    return status;
  }

  std::deque<uint64_t> hand_;  // Dealt, and without a verdict. The child is at the first.
  pid_t pid_ = -1;
  int socket_ = -1;
  int errors_ = -1;  // The child's standard error.
  std::string unread_;
};

}  // namespace

absl::Status RunIsolated(uint64_t first, uint64_t last, const IsolationOptions& options,
                         absl::FunctionRef<Verdict(uint64_t)> trial,
                         absl::FunctionRef<void(uint64_t, Verdict)> done) {
  std::list<Worker> workers(options.jobs);
  std::optional<uint64_t> next = first;
  while (true) {
    for (size_t round = 0; round < kIndicesInHand; ++round) {
      for (Worker& worker : workers) {
        if (!next || worker.in_hand() > round) continue;
        worker.Deal(*next);
        next = *next < last ? std::optional(*next + 1) : std::nullopt;
      }
    }
    workers.remove_if([](const Worker& worker) { return worker.in_hand() == 0; });
    if (workers.empty() || !options.keep_going()) return absl::OkStatus();
    std::vector<pollfd> waiting;
    for (Worker& worker : workers) {
      if (!worker.running()) WEFT_RETURN_IF_ERROR(worker.Start(options.time_limit, trial));
      waiting.push_back({.fd = worker.descriptor(), .events = POLLIN});
    }
    if (poll(waiting.data(), waiting.size(), kPollMilliseconds) <= 0) continue;
    auto ready = waiting.begin();
    for (Worker& worker : workers) {
      if (ready++->revents != 0) WEFT_RETURN_IF_ERROR(worker.Collect(done));
    }
  }
}

}  // namespace weft::scenarios
