// A program for virtual time to run. Each case of the first kind checks what Linux promises, and so
// must pass on the real kernel too. The others misbehave, or print what should repeat.
#include <arpa/inet.h>
#include <fcntl.h>
#include <netdb.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/random.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <string_view>
#include <thread>

#define REQUIRE(condition) \
  ((condition) ? void() : (std::printf("line %d: %s\n", __LINE__, #condition), std::exit(1)))

namespace {

using Clock = std::chrono::steady_clock;
constexpr std::chrono::milliseconds kMoment(20);
constexpr int kMomentMs = kMoment.count();

const char* argument = "";
volatile sig_atomic_t caught = 0;

void Catch(int signal, int flags) {
  struct sigaction action = {};
  action.sa_handler = [](int) { caught = caught + 1; };
  action.sa_flags = flags;
  sigaction(signal, &action, nullptr);
}

template <typename Action>
std::jthread Soon(Action action) {
  return std::jthread([action] {
    std::this_thread::sleep_for(kMoment);
    action();
  });
}

void Conditions() {
  std::mutex mutex;
  std::condition_variable changed;
  bool is_set = false;
  std::unique_lock lock(mutex);
  const Clock::time_point start = Clock::now();
  REQUIRE(!changed.wait_for(lock, kMoment, [&] { return is_set; }));
  REQUIRE(Clock::now() - start >= kMoment);
  const std::jthread setter = Soon([&] {
    const std::lock_guard held(mutex);
    is_set = true;
    changed.notify_all();
  });
  changed.wait(lock, [&] { return is_set; });
  for (int round = 0; round < 600; ++round) std::thread([] {}).join();
}

void Cancellation() {
  static std::array<int, 2> ends;
  static bool has_unwound = false;
  REQUIRE(pipe(ends.data()) == 0);
  pthread_t reader;
  const auto read_forever = [](void*) -> void* {
    const std::unique_ptr<bool, void (*)(bool*)> note(&has_unwound,
                                                      [](bool* flag) { *flag = true; });
    char byte = 0;
    REQUIRE(read(ends[0], &byte, 1) == 2);
    return nullptr;
  };
  pthread_create(&reader, nullptr, read_forever, nullptr);
  std::array<char, 16> name{};
  REQUIRE(pthread_setname_np(reader, "reader") == 0);
  REQUIRE(pthread_getname_np(reader, name.data(), name.size()) == 0);
  REQUIRE(std::string_view(name.data()) == "reader");
  std::this_thread::sleep_for(kMoment);
  close(ends[0]);  // The read goes on with the file that it has.
  std::this_thread::sleep_for(kMoment);
  void* result = nullptr;
  REQUIRE(pthread_cancel(reader) == 0 && pthread_join(reader, &result) == 0);
  REQUIRE(result == PTHREAD_CANCELED && has_unwound);
}

void Interruptions() {
  std::array<int, 2> ends{};
  REQUIRE(pipe(ends.data()) == 0);
  char byte = 0;
  Catch(SIGALRM, 0);
  ualarm(1000, 1000);
  REQUIRE(read(ends[0], &byte, 1) == -1 && errno == EINTR && caught > 0);
  timespec left{};
  const timespec minute{60, 0};
  REQUIRE(nanosleep(&minute, &left) == -1 && left.tv_sec >= 50);
  Catch(SIGALRM, SA_RESTART);
  const std::jthread writer = Soon([&] { REQUIRE(write(ends[1], "x", 1) == 1); });
  REQUIRE(read(ends[0], &byte, 1) == 1 && byte == 'x');
  ualarm(0, 0);
}

void Masks() {
  sigset_t one;
  sigset_t none;
  sigemptyset(&none);
  sigemptyset(&one);
  sigaddset(&one, SIGUSR1);
  Catch(SIGUSR1, 0);
  sigprocmask(SIG_BLOCK, &one, nullptr);
  raise(SIGUSR1);
  REQUIRE(caught == 0 && sigsuspend(&none) == -1 && caught == 1);
  int taken = 0;
  const std::jthread first = Soon([] { kill(getpid(), SIGUSR1); });
  REQUIRE(sigwait(&one, &taken) == 0 && taken == SIGUSR1 && caught == 1);
  const std::jthread second = Soon([] { kill(getpid(), SIGUSR1); });
  signalfd_siginfo info{};
  REQUIRE(read(signalfd(-1, &one, 0), &info, sizeof(info)) > 0 && info.ssi_signo == SIGUSR1);

  static sigjmp_buf escape;
  std::signal(SIGSEGV, [](int) { siglongjmp(escape, 1); });
  volatile int* volatile nowhere = nullptr;
  if (sigsetjmp(escape, 1) == 0) REQUIRE(*nowhere != *nowhere);
}

void Readiness() {
  const int event = eventfd(0, 0);
  const int timer = timerfd_create(CLOCK_MONOTONIC, 0);
  pollfd wanted{event, POLLIN, 0};
  REQUIRE(poll(&wanted, 1, kMomentMs) == 0);
  const int set = epoll_create1(0);
  for (const int number : {event, timer}) {
    epoll_event interest{EPOLLIN, {.fd = number}};
    epoll_ctl(set, EPOLL_CTL_ADD, number, &interest);
  }
  const itimerspec once{{}, {0, 5'000'000}};
  timerfd_settime(timer, 0, &once, nullptr);
  epoll_event ready{};
  eventfd_t count = 0;
  REQUIRE(epoll_wait(set, &ready, 1, -1) == 1 && ready.data.fd == timer);
  REQUIRE(eventfd_read(timer, &count) == 0 && count == 1);
  const std::jthread first = Soon([&] { eventfd_write(event, 7); });
  REQUIRE(eventfd_read(event, &count) == 0 && count == 7);
  const std::jthread second = Soon([&] { eventfd_write(event, 1); });
  fd_set readable{};
  FD_SET(event, &readable);
  FD_SET(timer, &readable);
  REQUIRE(select(timer + 1, &readable, nullptr, nullptr, nullptr) == 1 &&
          FD_ISSET(event, &readable));
}

void Timers() {
  static sem_t fired;
  sem_init(&fired, 0, 0);
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD;
  event.sigev_notify_function = [](sigval) { sem_post(&fired); };
  timer_t timer;
  const itimerspec often{{0, 2'000'000}, {0, 2'000'000}};
  REQUIRE(timer_create(CLOCK_REALTIME, &event, &timer) == 0);
  REQUIRE(timer_settime(timer, 0, &often, nullptr) == 0);
  for (int times = 0; times < 3; ++times) REQUIRE(sem_wait(&fired) == 0);
  timer_delete(timer);
}

// More than any buffer holds, so that both sides wait.
void Tcp() {
  static std::array<char, 3 << 20> sent;
  static std::array<char, 3 << 20> received;
  for (size_t at = 0; at < sent.size(); ++at) sent[at] = static_cast<char>(at % 251);
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof(address);
  REQUIRE(bind(listener, generic, size) == 0 && getsockname(listener, generic, &size) == 0);
  REQUIRE(connect(socket(AF_INET, SOCK_STREAM, 0), generic, size) == -1 && errno == ECONNREFUSED);
  REQUIRE(listen(listener, 1) == 0);
  const std::jthread client = Soon([&] {
    const int line = socket(AF_INET, SOCK_STREAM, 0);
    REQUIRE(connect(line, generic, size) == 0);
    REQUIRE(write(line, sent.data(), sent.size()) == std::ssize(sent));
    close(line);
  });
  const int line = accept(listener, nullptr, nullptr);
  REQUIRE(recv(line, received.data(), received.size(), MSG_WAITALL) == std::ssize(sent));
  REQUIRE(received == sent && read(line, received.data(), 1) == 0);
  REQUIRE(write(line, "x", 1) == 1);  // Only the answer to this tells that the peer has gone.
}

void Spins() {
  static volatile bool is_set = false;
  const std::jthread setter = Soon([] { is_set = true; });
  while (!is_set) {
  }
  for (const Clock::time_point end = Clock::now() + kMoment; Clock::now() < end;) {
  }
}

void PrintChances() {
  uint64_t drawn = 0;
  uint64_t from_device = 0;
  REQUIRE(getrandom(&drawn, 8, 0) == 8 &&
          read(open("/dev/urandom", O_RDONLY), &from_device, 8) == 8);
  std::array<char, 65> host{};
  gethostname(host.data(), host.size());
  std::printf("random %lx %lx\n", drawn, from_device);
  std::printf("process %d on %s with %u processors\n", getpid(), host.data(),
              std::thread::hardware_concurrency());
  std::printf("addresses %p %p\n", static_cast<void*>(&drawn), std::malloc(1));
  const uint64_t before = __builtin_ia32_rdtsc();
  sleep(3600);
  std::printf("an hour has %llu million cycles, and ends at %ld\n",
              (__builtin_ia32_rdtsc() - before) / 1'000'000, time(nullptr));
}

void PrintOrder() {
  std::mutex mutex;
  std::string order;
  {
    std::array<std::jthread, 4> threads;
    for (char name = 'a'; std::jthread & thread : threads) {
      thread = std::jthread([&, letter = name++] {
        for (int times = 0; times < 3; ++times) {
          getppid();
          const std::lock_guard lock(mutex);
          order += letter;
        }
      });
    }
  }
  std::printf("order %s\n", order.c_str());
}

void WriteFiles() {
  for (const char* path : {"own.txt", argument}) {
    FILE* file = std::fopen(path, "w");
    REQUIRE(file != nullptr && std::fputs("changed", file) >= 0 && std::fclose(file) == 0);
    struct stat status {};
    REQUIRE(stat(path, &status) == 0 && status.st_size == 7);
  }
  REQUIRE(unlink(argument) == 0);
  REQUIRE(unlink(argument) == -1);
}

void Deadlock() {
  static std::mutex first;
  static std::mutex second;
  const auto take = [](std::mutex* outer, std::mutex* inner) {
    const std::lock_guard held(*outer);
    std::this_thread::sleep_for(kMoment);
    const std::lock_guard wanted(*inner);
  };
  std::thread(take, &first, &second).detach();
  std::thread(take, &second, &first).detach();
  pause();
}

void OrphanMutex() {
  static std::mutex mutex;
  std::thread([] { mutex.lock(); }).join();
  const std::lock_guard wanted(mutex);
}

void CatchTerm() {
  Catch(SIGTERM, 0);
  while (std::puts(caught == 0 ? "ready" : "caught") >= 0) pause();
}

void Tick() {
  for (int tick = 0;; ++tick) {
    std::printf("tick %d\n", tick);
    sleep(1);
  }
}

void Crash() {
  volatile int* volatile nowhere = nullptr;
  *nowhere = 1;
}

void CrashInLastThread() {
  for (int count = 0; count < 50; ++count) std::thread(pause).detach();
  std::thread(Crash).join();
}

void ConnectOutside() {
  sockaddr_un address{AF_UNIX, {}};
  std::strncpy(address.sun_path, argument, sizeof(address.sun_path) - 1);
  REQUIRE(connect(socket(AF_UNIX, SOCK_STREAM, 0), reinterpret_cast<sockaddr*>(&address),
                  sizeof(address)) == 0);
}

struct Case {
  std::string_view name;
  void (*run)();
};

constexpr std::array kCases{Case{"conditions", Conditions},
                            Case{"cancellation", Cancellation},
                            Case{"interruptions", Interruptions},
                            Case{"masks", Masks},
                            Case{"readiness", Readiness},
                            Case{"timers", Timers},
                            Case{"tcp", Tcp},
                            Case{"spins", Spins},
                            Case{"chances", PrintChances},
                            Case{"order", PrintOrder},
                            Case{"write", WriteFiles},
                            Case{"deadlock", Deadlock},
                            Case{"orphan", OrphanMutex},
                            Case{"term", CatchTerm},
                            Case{"tick", Tick},
                            Case{"crash", Crash},
                            Case{"crash-in-thread", CrashInLastThread},
                            Case{"outside", ConnectOutside},
                            Case{"fork", [] { fork(); }},
                            Case{"inotify", [] { inotify_init1(0); }}};

}  // namespace

int main(int count, char** words) {
  if (count > 2) argument = words[2];
  for (const Case& one : kCases) {
    if (count < 2 || one.name != words[1]) continue;
    one.run();
    return 0;
  }
  return 2;
}
