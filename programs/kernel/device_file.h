// An open /dev/infiniband/uverbsN or /dev/infiniband/rdma_cm.
//
// The program holds a real descriptor for it, and sends that along with each command. So a file is
// shared by `fork` and `dup` as the kernel's is, and no client can name one that it does not hold.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "mad/ids.h"
#include "mad/umad/descriptor.h"
#include "programs/kernel/process_memory.h"

namespace weft::programs {

// Equal for all descriptors of one file.
using FileId = std::pair<dev_t, ino_t>;

// Zero for a descriptor that is not open.
FileId IdOf(int descriptor);

// One write to a device file.
struct Command {
  absl::string_view bytes;
  std::shared_ptr<ProcessMemory> memory;  // The writer's.
  FileId named_file;                      // Of the descriptor that the command names, if any.

  // A descriptor for the writer, and where in its memory that one's number belongs.
  umad::Descriptor new_descriptor;
  uint64_t new_descriptor_address = 0;
};

class DeviceFile {
 public:
  virtual ~DeviceFile() = default;

  // Returns 0, or the kernel's errno. Any bytes may come.
  virtual int Write(Command& command) = 0;

  virtual bool Uses(NodeId node) const = 0;
  // Tells the program what it can, just before the file is destroyed.
  virtual void OnPowerOff() {}
};

// What the kernel would return in place of `status`.
int ErrnoOf(const absl::Status& status);

}  // namespace weft::programs
