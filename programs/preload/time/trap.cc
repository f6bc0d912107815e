#include "programs/preload/time/trap.h"

#include <elf.h>
#include <linux/prctl.h>
#include <sys/mman.h>

#include <algorithm>

#include "programs/preload/time/call.h"
#include "programs/preload/time/clocks.h"
#include "programs/preload/time/descriptors.h"
#include "programs/preload/time/machine.h"
#include "programs/preload/time/reports.h"
#include "programs/preload/time/signals.h"
#include "programs/preload/time/spins.h"

// The linker's names for where this library begins, and where its code ends.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" __attribute__((visibility("hidden"))) const char __ehdr_start[];
extern "C" __attribute__((visibility("hidden"))) const char _etext[];
// NOLINTEND(readability-identifier-naming)

namespace weft::lockstep {
namespace {

constexpr uint64_t kHasRestorer = 0x04000000;  // SA_RESTORER, which libc keeps to itself.

int64_t Emulate(const Call& call) {
  for (const auto family : {ThreadCall, TransferCall, PollCall, PathCall, DescriptorCall, ClockCall,
                            SignalCall, SocketCall, TimerCall, MachineCall}) {
    if (const Result result = family(call)) return *result;
  }
  End(Report::kUnknownCall, static_cast<int>(call.number));
}

// A thread that never waits, as one that reads at the end of a file for ever, would take half a
// minute for each second of the run. So after very many calls, they take longer and longer.
int64_t CostOfCall() {
  constexpr int64_t kCheapCalls = 100'000;
  constexpr int64_t kCallsToDouble = 2'000;
  constexpr int64_t kMostDoublings = 15;
  const int64_t doublings = (++current->calls_since_wait - kCheapCalls) / kCallsToDouble;
  return kSwitchPointCost << std::clamp<int64_t>(doublings, 0, kMostDoublings);
}

void OnSystemCall(int /*signal*/, siginfo_t* info, void* interrupted) {
  auto& context = *static_cast<ucontext_t*>(interrupted);
  greg_t* registers = context.uc_mcontext.gregs;
  const Call call{info->si_syscall,
                  {registers[REG_RDI], registers[REG_RSI], registers[REG_RDX], registers[REG_R10],
                   registers[REG_R8], registers[REG_R9]},
                  &context};
  if (is_reporting) {
    registers[REG_RAX] = call.Pass();
    return;
  }
  int64_t result = 0;
  if (call.number == kReschedule) {
    Reschedule();
  } else if (call.number == SYS_rt_sigreturn) {
    ReturnFromHandler(context);
  } else {
    EndClockReadings();
    if (schedule.is_disturbed) SwitchPoint(0);
    registers[REG_RAX] = result = Emulate(call);
    SwitchPoint(CostOfCall());
  }
  TakeSignal(context, result == kRestart ? call.number : -1);
}

bool IsOnHandlerStack(const Thread& thread, int64_t address) {
  return static_cast<size_t>(address - AsArgument(thread.handler_stack)) < kHandlerStackSize;
}

// Emulates rdtsc and rdtscp, which the kernel has been told to fault on.
bool ReadTimeStampCounter(ucontext_t& context) {
  greg_t* registers = context.uc_mcontext.gregs;
  const auto* code = std::bit_cast<const uint8_t*>(registers[REG_RIP]);
  const bool with_processor = code[0] == 0x0f && code[1] == 0x01 && code[2] == 0xf9;
  if (!with_processor && (code[0] != 0x0f || code[1] != 0x31)) return false;
  const uint64_t cycles = ReadCycles();
  registers[REG_RAX] = static_cast<uint32_t>(cycles);
  registers[REG_RDX] = static_cast<uint32_t>(cycles >> 32);
  if (with_processor) registers[REG_RCX] = 0;
  registers[REG_RIP] += with_processor ? 3 : 2;
  TakeSignal(context);
  return true;
}

void OnFault(int signal, siginfo_t* info, void* interrupted) {
  auto& context = *static_cast<ucontext_t*>(interrupted);
  // The library itself faults only on a bad pointer that it was given.
  if (is_reporting || IsOnHandlerStack(*current, context.uc_mcontext.gregs[REG_RSP])) {
    End(Report::kKilled, signal);
  }
  if (signal == SIGSEGV && info->si_code == SI_KERNEL && ReadTimeStampCounter(context)) return;
  if (signal == SIGTRAP && Step(context)) return;
  TakeFault(*info, context);
}

void OnProbe(int /*signal*/, siginfo_t* /*info*/, void* interrupted) {
  auto& context = *static_cast<ucontext_t*>(interrupted);
  const greg_t* registers = context.uc_mcontext.gregs;
  const auto* address = std::bit_cast<const char*>(registers[REG_RIP]);
  if (is_reporting || Raw(SYS_gettid) != current->real_id ||
      IsOnHandlerStack(*current, registers[REG_RSP]) ||
      (address >= __ehdr_start && address < _etext)) {
    return;
  }
  if (baton->has_run_too_long) Refuse("runs on and on with no system call and no lock");
  BeginStepping(context);
}

void Handle(int signal, void (*handler)(int, siginfo_t*, void*)) {
  const Action action{handler == nullptr ? 1 : std::bit_cast<uint64_t>(handler),
                      SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTART | kHasRestorer,
                      std::bit_cast<uint64_t>(&WeftReturnFromSignal)};
  Raw(SYS_rt_sigaction, signal, &action, nullptr, sizeof(action.mask));
}

// libc takes its stack canary and pointer guard from the kernel's random bytes. Copies of them lie
// about in memory, and programs do send bytes that they never set.
void ReplaceSecrets(void* kernel_bytes) {
  std::array<uint64_t, 2> secrets{};
  FillWithRandomBytes(secrets.data(), sizeof(secrets));
  secrets[0] &= ~uint64_t{0xff};
  asm volatile("mov %0, %%fs:0x28; mov %1, %%fs:0x30" : : "r"(secrets[0]), "r"(secrets[1]));
  FillWithRandomBytes(kernel_bytes, sizeof(secrets));
}

void BecomeFirstThread() {
  current = NewThread();
  current->real_id = static_cast<int32_t>(Raw(SYS_gettid));
  // libc has put the real ID there.
  if (Raw(SYS_prctl, PR_GET_TID_ADDRESS, &current->clear_at_exit) == 0) {
    *current->clear_at_exit = current->id;
  }
  const stack_t stack{current->handler_stack, 0, kHandlerStackSize};
  Raw(SYS_sigaltstack, &stack, nullptr);
}

// The loader has left times and inode numbers below the stack pointer.
__attribute__((noinline)) void WipeStack() {
  std::array<volatile uint64_t, 4096> below;
  for (volatile uint64_t& word : below) word = 0;
}

// The library is linked with -z initfirst, so this runs before any other constructor.
__attribute__((constructor)) void Start(int /*count*/, char** /*arguments*/, char** environment) {
  const int64_t shared =
      Raw(SYS_mmap, 0, sizeof(Baton), PROT_READ | PROT_WRITE, MAP_SHARED, kBatonDescriptor, 0);
  if (shared < 0) Raw(SYS_exit_group, 127);  // It was not `weft` that loaded it.
  baton = std::bit_cast<Baton*>(shared);
  Raw(SYS_close, kBatonDescriptor);
  BecomeFirstThread();
  DescriptorOf(1).kind = DescriptorOf(2).kind = Kind::kOutput;

  while (*environment != nullptr) ++environment;
  for (auto* entry = reinterpret_cast<Elf64_auxv_t*>(environment + 1); entry->a_type != AT_NULL;
       ++entry) {
    void* value = std::bit_cast<void*>(entry->a_un.a_val);
    if (entry->a_type == AT_RANDOM) ReplaceSecrets(value);
    if (entry->a_type == AT_SYSINFO_EHDR && !RedirectVdso(*static_cast<Elf64_Ehdr*>(value))) {
      Refuse(
          "cannot be given virtual clocks, since this machine lets no process write to "
          "/proc/self/mem");
    }
  }
  Handle(SIGSYS, OnSystemCall);
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP}) Handle(signal, OnFault);
  Handle(kProbeSignal, OnProbe);
  Handle(SIGPIPE, nullptr);
  Raw(SYS_prctl, PR_SET_TSC, PR_TSC_SIGSEGV);
  TrapCallsOfThisThread();
  BeginFirstTurn();
  WipeStack();
}

}  // namespace

void TrapCallsOfThisThread() {
  if (Raw(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, &weft_untrapped_begin[0],
          AsArgument(&weft_untrapped_end[0]) - AsArgument(&weft_untrapped_begin[0]), 0) != 0) {
    Refuse("cannot have its system calls trapped on this machine");
  }
}

}  // namespace weft::lockstep
