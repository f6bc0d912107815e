// The memory that `weft` shares with one program in virtual time. Only the holder of the baton
// runs, and only it touches the rest. Times are nanoseconds on the run's clock.
#pragma once

#include <array>
#include <atomic>
#include <csignal>
#include <cstddef>
#include <cstdint>

namespace weft::lockstep {

// What a program is started with: the Baton's file, which it closes, and an epoll descriptor that
// holds all that its threads wait for, and which `weft` watches.
inline constexpr int kBatonDescriptor = 1022;
inline constexpr int kWaitsDescriptor = 1023;
inline constexpr int kMaxDescriptors = 16384;

inline constexpr int64_t kNever = INT64_MAX;
// How far a program's clock may run past the fabric's next step.
inline constexpr int64_t kMostLead = 10'000;

// Virtual IDs lie above Linux's highest, so that none names a real process in /proc.
inline constexpr int kFirstProcessId = 5'000'000;
inline constexpr int kIdsPerProcess = 10'000;

// The real signal that asks a thread whether it spins on memory.
inline constexpr int kProbeSignal = SIGURG;

constexpr uint64_t BitOf(int signal) { return uint64_t{1} << (signal - 1); }

enum class Holder : uint32_t { kWeft, kProgram };

enum class Order : uint8_t {
  kRun,
  kShowStacks,  // Fill in the stacks and the diagnosis, and run nothing.
};

enum class Report : uint8_t {
  kNone,  // The library has not been heard from.
  kWaiting,
  kExited,       // `code` is the status.
  kKilled,       // `code` is the signal, and the stack is that of the thread that took it.
  kUnknownCall,  // `code` is the system call's number.
  kRefused,      // `text` completes a sentence that starts with the program's name.
};

enum class Waiting : uint8_t {
  kNothing,
  kFutex,
  kMutex,  // This and the next are futexes too; told apart only in a Stack.
  kOrphanedMutex,
  kDescriptors,
  kSleep,
  kSignal,
  kStall,    // The schedule holds the thread back.
  kPolling,  // It has found nothing to do, and will look again.
};

struct Stack {
  int32_t thread = 0;
  Waiting waiting = Waiting::kNothing;
  int32_t mutex_owner = 0;
  uint32_t depth = 0;
  std::array<uint64_t, 32> frames{};  // Each lies inside an instruction, the innermost first.
};

struct Baton {
  std::atomic<Holder> holder = Holder::kProgram;  // A futex.

  // Set before the start.
  uint64_t seed = 0;
  int32_t process_id = 0;
  uint32_t address = 0;  // The node's IPv4 address, in host order.
  std::array<char, 65> host_name{};
  std::array<char, 108> socket{};     // The server's.
  std::array<char, 108> folder{};     // The run's. Nothing is written outside it.
  std::array<char, 256> node_root{};  // Stands for "/" in what is written elsewhere.

  // Set for each turn. The program clears the last four once it has acted on them.
  Order order = Order::kRun;
  int64_t quiet_until = 0;                   // Nothing happens outside the program before this.
  uint64_t most_switch_points = UINT64_MAX;  // Past this count, it must hand over.
  uint64_t signals = 0;
  uint64_t schedule = 0;  // Unless it is 0, the seed of a schedule with preemption and stalls.
  bool descriptors_changed = false;
  bool memory_changed = false;

  int64_t now = 0;  // Both sides advance it.

  // Set by the program.
  Report report = Report::kNone;
  int32_t code = 0;
  int64_t wake = 0;             // When it wants its next turn.
  int64_t next_timer = kNever;  // The earliest deadline that the program itself has set.
  bool is_polling = false;      // A change to its memory may give a thread work.
  bool opened_or_closed = false;
  std::array<char, 256> text{};

  // These are used while it runs.
  std::atomic<bool> spins_on_memory = false;  // It has done so before.
  std::atomic<uint64_t> switch_points = 0;
  std::atomic<int32_t> running_thread = 0;     // Its real ID.
  std::atomic<bool> has_run_too_long = false;  // Set by `weft`, before a last probe.

  // The diagnosis.
  bool has_lock_cycle = false;   // Some threads wait for each other, or for one that has gone.
  bool is_all_blocked = false;   // Only a signal from outside could wake any thread.
  bool is_main_blocked = false;  // The first thread waits for another, with no deadline.
  bool catches_signals = false;  // It has a handler for SIGTERM or SIGINT.
  uint32_t stack_count = 0;
  std::array<Stack, 64> stacks{};
};

}  // namespace weft::lockstep
