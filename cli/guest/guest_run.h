// One boot of a guest: it carries the command's input, outputs and signals until the end.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "cli/guest/kernel_log.h"
#include "cli/guest/virtual_machine.h"

namespace weft::cli {

class GuestRun {
 public:
  enum class End : uint8_t {
    kCommandEnded,
    kInterrupted,     // By a signal before the command began, or by a second one to stop.
    kMachineStopped,  // By a panic, by the guest's own poweroff, or because qemu failed.
    kDetached,        // The node has lost power, or the fabric has stopped.
    kProtocolBroken,
  };

  // `machine` has been booted, and must outlive it. `server` is the connection that attached it,
  // and `signals` a signalfd.
  GuestRun(VirtualMachine& machine, int server, int signals, const std::string& orders);

  End Wait();

  bool has_started() const { return has_started_; }
  // As a shell would report it, after kCommandEnded or kInterrupted.
  int status() const { return status_; }
  const KernelLog& log() const { return log_; }

 private:
  using Line = VirtualMachine::Line;

  void Poll();
  void ReadLine(Line line);
  void ReadControl(absl::string_view bytes);
  void ReadInput();
  void ReadServer();
  void ReadSignal();
  void Flush(Line line);

  VirtualMachine& machine_;
  const int server_;
  const int signals_;
  std::array<std::string, VirtualMachine::kLineCount> unsent_;
  std::array<uint64_t, VirtualMachine::kLineCount> received_{};
  std::string control_;
  KernelLog log_;
  bool reads_input_;
  bool has_started_ = false;
  bool was_asked_to_stop_ = false;
  int status_ = 0;
  std::optional<uint64_t> output_size_;  // Of both outputs together, once the command has ended.
  std::optional<End> end_;
};

}  // namespace weft::cli
