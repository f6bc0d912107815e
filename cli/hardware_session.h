// What every command needs under `--backend umad`: a port, the wall clock, a log for a person,
// `--trace` and `--pcap`, and a clean stop on a signal.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/functional/any_invocable.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "cli/log_printer.h"
#include "cli/recording.h"
#include "mad/umad/event_loop.h"
#include "mad/umad/port.h"
#include "traces/file/digest.h"

namespace weft::cli {

struct HardwareFlags {
  bool on_hardware() const { return backend == "umad"; }
  // INVALID_ARGUMENT for an unknown backend, and for a port chosen without hardware.
  absl::Status Validate() const;

  std::string backend = "sim";
  std::string ca;
  std::optional<uint64_t> port;
  Guid guid;  // Of the port; 0 for any.
};

class HardwareSession {
 public:
  // INVALID_ARGUMENT, with no device touched, unless `flags` ask for hardware.
  static absl::StatusOr<std::unique_ptr<HardwareSession>> Open(const HardwareFlags& flags,
                                                               umad::PortUse use,
                                                               const RecordingFlags& recording);

  umad::EventLoop& loop() { return loop_; }
  umad::Port& port() { return *port_; }
  // SIGUSR1 reopens its file, if it has one.
  LogPrinter& log() { return log_; }

  // Without a handler, SIGHUP interrupts as SIGINT and SIGTERM do.
  void set_hangup_handler(absl::AnyInvocable<void()> handler) { on_hangup_ = std::move(handler); }
  bool interrupted() const { return interrupted_; }

  // Runs the loop until `done`, a signal interrupts, or the device is gone, which is UNAVAILABLE.
  absl::Status RunUntil(absl::FunctionRef<bool()> done);

  // Completes the recording, and returns the first error of any write. Nothing may emit afterwards.
  absl::Status Finish(bool passed, const std::string& failure);

 private:
  HardwareSession() = default;

  absl::Status StartRecording(const RecordingFlags& flags);
  void OnSignal(int signal);

  LogPrinter log_{LogPrinter::Clock::kWall};
  traces::Digest digest_;
  Recording recording_;
  umad::EventLoop loop_;
  Handle signals_;
  std::unique_ptr<umad::Port> port_;
  Handle port_watch_;
  absl::AnyInvocable<void()> on_hangup_;
  bool interrupted_ = false;
  bool removed_ = false;
};

}  // namespace weft::cli
