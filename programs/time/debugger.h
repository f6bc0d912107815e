// gdb on a program in virtual time. The run's clock stands still while the program is stopped.
#pragma once

#include <sys/types.h>

#include <memory>

#include "absl/status/statusor.h"
#include "programs/time/process.h"

namespace weft::programs {

// It shares our terminal and standard input.
class Debugger {
 public:
  // Returns once gdb has stopped all threads of the process, which must outlive the result.
  static absl::StatusOr<std::unique_ptr<Debugger>> Attach(Process& process);
  Debugger(const Debugger&) = delete;
  Debugger& operator=(const Debugger&) = delete;
  // Waits for the user to quit.
  ~Debugger();

  // Stops a process that the user has let go on.
  void Interrupt();

 private:
  Debugger(Process& process, pid_t gdb);

  Process& process_;
  const pid_t gdb_;
  void (*const on_interrupt_)(int);
};

}  // namespace weft::programs
