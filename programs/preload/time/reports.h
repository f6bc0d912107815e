// What the library tells `weft` when a program ends, is refused or seems to hang.
#pragma once

#include <string_view>

#include "programs/preload/time/threads.h"

namespace weft::lockstep {

// While it is set the program does not run, and the calls of the unwinder reach the kernel.
extern constinit bool is_reporting;

// Reports with the current thread's stack, and waits to be killed.
[[noreturn]] void End(Report report, int code);
// `what` and `detail` together complete a sentence that starts with the program's name.
[[noreturn]] void Refuse(std::string_view what, std::string_view detail = "");

// Carries out the order of that name.
void ShowStacks();
// What a parked thread does when it is woken during a report.
void ShowStackAndReturnBaton(Thread& self);

}  // namespace weft::lockstep
