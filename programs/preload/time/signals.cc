#include "programs/preload/time/signals.h"

#include <algorithm>
#include <utility>

#include "programs/preload/time/call.h"
#include "programs/preload/time/clocks.h"
#include "programs/preload/time/descriptors.h"
#include "programs/preload/time/reports.h"

namespace weft::lockstep {
namespace {

constexpr int kLastSignal = 64;
constexpr uint64_t kDefaultAction = 0;
constexpr uint64_t kIgnoreAction = 1;
constexpr uint64_t kUnblockable = BitOf(SIGKILL) | BitOf(SIGSTOP);
// A program has no terminal, so Linux too would discard the last three.
constexpr uint64_t kIgnoredByDefault = BitOf(SIGCHLD) | BitOf(SIGURG) | BitOf(SIGWINCH) |
                                       BitOf(SIGCONT) | BitOf(SIGTSTP) | BitOf(SIGTTIN) |
                                       BitOf(SIGTTOU);

constinit std::array<Action, kLastSignal + 1> actions;
constinit std::array<SignalSource, kLastSignal + 1> sources;
constinit uint64_t process_pending = 0;

bool IsIgnored(int signal) {
  const uint64_t handler = actions[signal].handler;
  return handler == kIgnoreAction ||
         (handler == kDefaultAction && (kIgnoredByDefault & BitOf(signal)) != 0);
}

bool IsOnSignalStack(const ucontext_t& context) {
  const stack_t& stack = current->signal_stack;
  return static_cast<size_t>(context.uc_mcontext.gregs[REG_RSP] - AsArgument(stack.ss_sp)) <
         stack.ss_size;
}

// Builds the frame that the kernel would, so that libc's return from the handler, longjmp and the
// unwinding of a cancelled thread all work.
void EnterHandler(const siginfo_t& info, ucontext_t& context) {
  constexpr int kRedZone = 128;
  constexpr greg_t kDirectionFlag = 0x400;
  const Action action = actions[info.si_signo];
  greg_t* registers = context.uc_mcontext.gregs;
  const stack_t& stack = current->signal_stack;
  const bool changes_stack =
      (action.flags & SA_ONSTACK) != 0 && stack.ss_size != 0 && !IsOnSignalStack(context);
  char* top = changes_stack ? static_cast<char*>(stack.ss_sp) + stack.ss_size
                            : std::bit_cast<char*>(registers[REG_RSP] - kRedZone);
  ucontext_t* saved = PushContext(context, top);
  saved->uc_stack = stack;
  saved->uc_sigmask.__val[0] = std::exchange(current->has_saved_mask, false)
                                   ? current->saved_mask
                                   : current->blocked_signals;
  // The kernel too keeps it where libc's type has the rest of a longer mask.
  auto* saved_info = reinterpret_cast<siginfo_t*>(&saved->uc_sigmask.__val[1]);
  *saved_info = info;
  uint64_t* return_address = reinterpret_cast<uint64_t*>(saved) - 1;
  *return_address = action.restorer;

  registers[REG_RSP] = AsArgument(return_address);
  registers[REG_RIP] = AsArgument(action.handler);
  registers[REG_RDI] = info.si_signo;
  registers[REG_RSI] = AsArgument(saved_info);
  registers[REG_RDX] = AsArgument(saved);
  registers[REG_RAX] = 0;
  registers[REG_EFL] &= ~kDirectionFlag;
  current->blocked_signals |= action.mask & ~kUnblockable;
  if ((action.flags & SA_NODEFER) == 0) current->blocked_signals |= BitOf(info.si_signo);
  if ((action.flags & SA_RESETHAND) != 0) actions[info.si_signo].handler = kDefaultAction;
}

int64_t SetAction(int signal, const Action* action, Action* old) {
  if (signal < 1 || signal > kLastSignal) return -EINVAL;
  if (action != nullptr && (BitOf(signal) & kUnblockable) != 0) return -EINVAL;
  const Action before = actions[signal];
  if (action != nullptr) actions[signal] = *action;
  if (old != nullptr) *old = before;
  if (action == nullptr || !IsIgnored(signal)) return 0;
  process_pending &= ~BitOf(signal);
  for (Thread& thread : Threads()) thread.pending_signals &= ~BitOf(signal);
  return 0;
}

int64_t SetMask(int how, const uint64_t* mask, uint64_t* old) {
  const uint64_t before = current->blocked_signals;
  if (mask != nullptr) {
    if (how != SIG_BLOCK && how != SIG_UNBLOCK && how != SIG_SETMASK) return -EINVAL;
    const uint64_t after = how == SIG_BLOCK     ? before | *mask
                           : how == SIG_UNBLOCK ? before & ~*mask
                                                : *mask;
    current->blocked_signals = after & ~kUnblockable;
  }
  if (old != nullptr) *old = before;
  return 0;
}

int64_t SetSignalStack(const Call& call) {
  stack_t before = current->signal_stack;
  if (IsOnSignalStack(*call.context)) before.ss_flags = SS_ONSTACK;
  if (const auto* stack = call.Pointer<const stack_t>(0)) {
    const bool disables = (stack->ss_flags & SS_DISABLE) != 0;
    current->signal_stack = disables ? stack_t{.ss_flags = SS_DISABLE} : *stack;
  }
  if (auto* old = call.Pointer<stack_t>(1)) *old = before;
  return 0;
}

// A program sees no process but itself. `thread_id` is 0 for the whole of it.
int64_t Send(int process, int thread_id, int signal, const SignalSource& source) {
  if (signal < 0 || signal > kLastSignal) return -EINVAL;
  if (process != baton->process_id && process != 0 && process != -baton->process_id) return -ESRCH;
  const auto thread = std::ranges::find_if(Threads(), [&](const Thread& other) {
    return other.is_live() && (other.id == thread_id || other.real_id == thread_id);
  });
  if (thread_id != 0 && thread == Threads().end()) return -ESRCH;
  if (signal == SIGSTOP) Refuse("stops itself with SIGSTOP");
  if (signal != 0) PostSignal(signal, thread_id == 0 ? nullptr : &*thread, source);
  return 0;
}

int64_t Suspend(const uint64_t* mask) {
  UseSignalMask(mask);
  while (!HasSignalToTake()) Block({Waiting::kSignal});
  return -EINTR;
}

int64_t WaitForSignal(uint64_t signals, siginfo_t* out, int64_t deadline) {
  while ((PendingSignals() & signals) == 0) {
    if (HasSignalToTake()) return -EINTR;
    if (!Block({.what = Waiting::kSignal, .deadline = deadline, .signals = signals}))
      return -EAGAIN;
  }
  const siginfo_t info = DequeueSignal(signals);
  if (out != nullptr) *out = info;
  return info.si_signo;
}

}  // namespace

void PostSignal(int signal, Thread* thread, const SignalSource& source) {
  const uint64_t bit = BitOf(signal);
  const auto takes = [&](const Thread& other) {
    const bool awaits = other.wait.what == Waiting::kSignal && (other.wait.signals & bit) != 0;
    return other.is_live() && (thread == nullptr || thread == &other) &&
           ((other.blocked_signals & bit) == 0 || awaits);
  };
  // As Linux does, it prefers the first thread.
  const auto taker = std::ranges::find_if(Threads(), takes);
  const bool is_taken = taker != Threads().end();
  if (is_taken && (taker->blocked_signals & bit) == 0 && IsIgnored(signal)) return;
  sources[signal] = source;
  (is_taken ? taker->pending_signals : thread ? thread->pending_signals : process_pending) |= bit;
  if (!is_taken) return AnnounceSignalToDescriptors(signal);
  if (taker->wait.what != Waiting::kStall) Wake(*taker);
}

bool HasHandler(int signal) { return actions[signal].handler > kIgnoreAction; }

uint64_t PendingSignals() { return process_pending | current->pending_signals; }

bool HasSignalToTake() { return (PendingSignals() & ~current->blocked_signals) != 0; }

siginfo_t DequeueSignal(uint64_t signals) {
  uint64_t& set =
      (current->pending_signals & signals) != 0 ? current->pending_signals : process_pending;
  siginfo_t info{};
  if ((set & signals) == 0) return info;
  info.si_signo = std::countr_zero(set & signals) + 1;
  set &= ~BitOf(info.si_signo);
  const SignalSource& source = sources[info.si_signo];
  info.si_code = source.code;
  info.si_pid = source.sender;
  info.si_value = source.value;
  return info;
}

void UseSignalMask(const uint64_t* mask) {
  if (mask == nullptr) return;
  current->saved_mask = std::exchange(current->blocked_signals, *mask & ~kUnblockable);
  current->has_saved_mask = true;
}

void TakeSignal(ucontext_t& context, int64_t interrupted_call) {
  constexpr int kSizeOfSyscallInstruction = 2;
  int signal = 0;
  siginfo_t info;
  while (signal == 0 && HasSignalToTake()) {
    info = DequeueSignal(~current->blocked_signals);
    if (!IsIgnored(info.si_signo)) signal = info.si_signo;
  }
  if (signal != 0 && !HasHandler(signal)) End(Report::kKilled, signal);
  if (interrupted_call >= 0) {
    greg_t* registers = context.uc_mcontext.gregs;
    const bool restarts = signal == 0 || (actions[signal].flags & SA_RESTART) != 0;
    registers[REG_RAX] = restarts ? interrupted_call : -EINTR;
    if (restarts) registers[REG_RIP] -= kSizeOfSyscallInstruction;
  }
  if (signal != 0) return EnterHandler(info, context);
  if (std::exchange(current->has_saved_mask, false)) current->blocked_signals = current->saved_mask;
}

void TakeFault(const siginfo_t& fault, ucontext_t& context) {
  if (!HasHandler(fault.si_signo) || (current->blocked_signals & BitOf(fault.si_signo)) != 0) {
    End(Report::kKilled, fault.si_signo);
  }
  EnterHandler(fault, context);
}

void ReturnFromHandler(ucontext_t& context) {
  const auto& saved = *std::bit_cast<const ucontext_t*>(context.uc_mcontext.gregs[REG_RSP]);
  current->blocked_signals = saved.uc_sigmask.__val[0] & ~kUnblockable;
  CopyRegisters(saved, context);
}

Result SignalCall(const Call& call) {
  const int self = baton->process_id;
  switch (call.number) {
    case SYS_rt_sigaction:
      return SetAction(call.Int(0), call.Pointer<const Action>(1), call.Pointer<Action>(2));
    case SYS_rt_sigprocmask:
      return SetMask(call.Int(0), call.Pointer<const uint64_t>(1), call.Pointer<uint64_t>(2));
    case SYS_rt_sigpending:
      *call.Pointer<uint64_t>(0) = PendingSignals();
      return 0;
    case SYS_sigaltstack:
      return SetSignalStack(call);
    case SYS_kill:
      return Send(call.Int(0), 0, call.Int(1), {SI_USER, self});
    case SYS_tkill:
      return Send(self, call.Int(0), call.Int(1), {SI_TKILL, self});
    case SYS_tgkill:
      return Send(call.Int(0), call.Int(1), call.Int(2), {SI_TKILL, self});
    case SYS_rt_sigqueueinfo:
      return Send(call.Int(0), 0, call.Int(1),
                  {SI_QUEUE, self, call.Pointer<siginfo_t>(2)->si_value});
    case SYS_pause:
      return Suspend(nullptr);
    case SYS_rt_sigsuspend:
      return Suspend(call.Pointer<const uint64_t>(0));
    case SYS_rt_sigtimedwait:
      return WaitForSignal(*call.Pointer<const uint64_t>(0), call.Pointer<siginfo_t>(1),
                           DeadlineAfter(call.Pointer<const timespec>(2)));
    default:
      return std::nullopt;
  }
}

}  // namespace weft::lockstep
