// A qemu process, and the sockets that are its only devices besides this machine's files.
#pragma once

#include <sys/types.h>

#include <array>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "cli/guest/boot_files.h"
#include "mad/umad/descriptor.h"

namespace weft::cli {

class VirtualMachine {
 public:
  // The first five are the virtio ports that init.sh knows as 1 to 5. The log has the kernel's
  // console and qemu's own complaints.
  enum Line : uint8_t { kFrames, kControl, kInput, kOutput, kErrors, kLog, kMonitor, kLineCount };

  // Makes its memory and its sockets.
  static absl::StatusOr<std::unique_ptr<VirtualMachine>> Create();
  VirtualMachine(const VirtualMachine&) = delete;
  VirtualMachine& operator=(const VirtualMachine&) = delete;
  ~VirtualMachine() { PowerOff(); }

  int memory() const { return memory_.get(); }
  umad::Descriptor& line(Line which) { return ours_[which]; }

  // The guest may write to `folder`, and only reads the rest of this machine's files.
  absl::Status Boot(const BootFiles& files, const std::string& folder);
  // The guest's clocks stand still too.
  void SetPaused(bool paused);
  void PowerOff();

 private:
  VirtualMachine() = default;

  std::vector<std::string> CommandLine(const BootFiles& files, const std::string& folder) const;
  [[noreturn]] void BecomeQemu(std::vector<std::string> words, pid_t parent) const;

  umad::Descriptor memory_;
  std::array<umad::Descriptor, kLineCount> ours_;
  std::array<umad::Descriptor, kLineCount> theirs_;
  pid_t qemu_ = 0;
};

}  // namespace weft::cli
