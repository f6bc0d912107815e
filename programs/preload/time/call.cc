#include "programs/preload/time/call.h"

#include <csignal>
#include <cstddef>
#include <cstring>

// Unwinders know a signal frame by the two instructions of WeftReturnFromSignal, and gdb also wants
// "sigaction" in the name of the symbol that holds them.
asm(R"(
  .text
  .globl weft_untrapped_begin, weft_untrapped_end
  .globl WeftRawCall, WeftReturnFromSignal, WeftResume, WeftClone
  .hidden weft_untrapped_begin, weft_untrapped_end
  .hidden WeftRawCall, WeftReturnFromSignal, WeftResume, WeftClone
weft_untrapped_begin:
  nop
WeftRawCall:
  .cfi_startproc
  mov %rdi, %rax
  mov (%rsi), %rdi
  mov 16(%rsi), %rdx
  mov 24(%rsi), %r10
  mov 32(%rsi), %r8
  mov 40(%rsi), %r9
  mov 8(%rsi), %rsi
  syscall
  ret
  .cfi_endproc
WeftClone:
  mov %rdx, -16(%rsi)
  mov %r9, -8(%rsi)
  sub $16, %rsi
  mov %rcx, %r10
  mov $56, %eax
  syscall
  test %rax, %rax
  jz 1f
  ret
1:
  pop %rax
  pop %rdi
  call *%rax
WeftResume:
  mov %rdi, %rsp
  nop
  .type weft_sigaction_return, @function
weft_sigaction_return:
WeftReturnFromSignal:
  movq $15, %rax
  syscall
  .size weft_sigaction_return, . - weft_sigaction_return
  hlt
weft_untrapped_end:
)");

namespace weft::lockstep {
namespace {

// The kernel's ucontext ends with a signal mask of one word.
constexpr size_t kContextSize = offsetof(ucontext_t, uc_sigmask) + sizeof(uint64_t);

size_t SizeOfFloatingState(const ucontext_t& context) {
  constexpr size_t kLegacySize = 512;
  _fpx_sw_bytes tail;
  const auto* state = reinterpret_cast<const char*>(context.uc_mcontext.fpregs);
  std::memcpy(&tail, state + kLegacySize - sizeof(tail), sizeof(tail));
  return tail.magic1 == FP_XSTATE_MAGIC1 ? tail.extended_size : kLegacySize;
}

char* AlignedDown(char* address) { return address - std::bit_cast<uintptr_t>(address) % 64; }

// AddressSanitizer's memcpy would object to stale marks on the stack that is written to.
void CopyBytes(void* to, const void* from, size_t size) {
  asm volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

}  // namespace

ucontext_t* PushContext(const ucontext_t& context, char* top) {
  const size_t size = SizeOfFloatingState(context);
  char* state = AlignedDown(top - size);
  auto* copy = reinterpret_cast<ucontext_t*>(AlignedDown(state - sizeof(ucontext_t)));
  CopyBytes(state, context.uc_mcontext.fpregs, size);
  CopyBytes(copy, &context, kContextSize);
  copy->uc_mcontext.fpregs = reinterpret_cast<fpregset_t>(state);
  return copy;
}

void CopyRegisters(const ucontext_t& from, ucontext_t& to) {
  CopyBytes(to.uc_mcontext.gregs, from.uc_mcontext.gregs, sizeof(gregset_t));
  CopyBytes(to.uc_mcontext.fpregs, from.uc_mcontext.fpregs, SizeOfFloatingState(to));
}

}  // namespace weft::lockstep
