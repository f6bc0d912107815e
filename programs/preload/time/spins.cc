#include "programs/preload/time/spins.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "programs/preload/time/signals.h"
#include "programs/preload/time/threads.h"

namespace weft::lockstep {
namespace {

constexpr greg_t kTrapFlag = 0x100;
constexpr int kMostSteps = 256;

using Registers = std::array<greg_t, REG_EFL + 1>;

// Only the current thread is stepped, and it starts afresh after others have run.
constinit Registers mark{};
constinit greg_t lowest_address = 0;
constinit int steps = 0;
constinit bool is_spinning = false;

// True for the integer instructions that loops on a flag are made of, which change only registers.
bool StoresNothing(const uint8_t* code) {
  while (*code == 0x66 || *code == 0xf3 || *code == 0x64 || *code == 0x2e || *code >> 4 == 4)
    ++code;
  const uint8_t first = code[0];
  if (first == 0x90 || first == 0x98 || first == 0xa8 || first == 0xa9) return true;  // pause, test
  const uint8_t second = code[1];
  if (first >> 4 == 7 || first == 0xeb || first == 0xe9 || first >> 4 == 0xb)
    return true;  // jumps, mov
  if (first == 0x0f) {
    return second >> 4 == 8 || second >> 4 == 4 || second == 0x1f ||  // jcc, cmov, nop
           (second & 0xf6) == 0xb6 ||                                 // movzx, movsx
           (second >> 4 == 9 && code[2] >> 6 == 3) ||                 // setcc of a register
           (second == 0xae && code[2] >= 0xe8);                       // fences
  }
  const bool has_no_memory_operand = second >> 6 == 3;
  const int extension = second >> 3 & 7;
  // Arithmetic: cmp, or one whose result goes to a register.
  if (first < 0x40)
    return (first & 7) < 6 && (first >= 0x38 || (first & 6) != 0 || has_no_memory_operand);
  if (first == 0x80 || first == 0x81 || first == 0x83)
    return extension == 7 || has_no_memory_operand;
  if (first == 0xf6 || first == 0xf7) return extension == 0;
  if (first == 0x88 || first == 0x89 || first == 0xc1 || first == 0xd1)
    return has_no_memory_operand;
  return first == 0x84 || first == 0x85 || first == 0x8a || first == 0x8b || first == 0x8d ||
         first == 0x63;
}

Registers RegistersOf(const ucontext_t& context) {
  Registers registers;
  std::copy_n(context.uc_mcontext.gregs, registers.size(), registers.begin());
  return registers;
}

void StepIfHarmless(ucontext_t& context) {
  greg_t* registers = context.uc_mcontext.gregs;
  if (steps < kMostSteps && StoresNothing(std::bit_cast<const uint8_t*>(registers[REG_RIP]))) {
    registers[REG_EFL] |= kTrapFlag;
  }
}

}  // namespace

void BeginStepping(ucontext_t& context) {
  if ((context.uc_mcontext.gregs[REG_EFL] & kTrapFlag) != 0) return;
  steps = 0;
  is_spinning = false;
  StepIfHarmless(context);
}

bool Step(ucontext_t& context) {
  greg_t* registers = context.uc_mcontext.gregs;
  if ((registers[REG_EFL] & kTrapFlag) == 0) return false;
  registers[REG_EFL] &= ~kTrapFlag;
  const greg_t address = registers[REG_RIP];
  if (is_spinning && address == lowest_address) {
    ++baton->switch_points;
    baton->spins_on_memory = true;
    Yield();
    TakeSignal(context);
    BeginStepping(context);
    return true;
  }
  ++steps;
  if (!is_spinning) {
    // Brent's way to find a cycle: the mark moves on at each power of two.
    is_spinning = steps > 1 && RegistersOf(context) == mark;
    lowest_address = std::min(lowest_address, address);
    if (!is_spinning && std::has_single_bit(static_cast<unsigned>(steps))) {
      mark = RegistersOf(context);
      lowest_address = address;
    }
  }
  StepIfHarmless(context);
  return true;
}

}  // namespace weft::lockstep
