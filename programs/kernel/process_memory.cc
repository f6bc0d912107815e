#include "programs/kernel/process_memory.h"

#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

namespace weft::programs {

bool ProcessMemory::Accepts(int descriptor) {
  struct statfs system {};
  return fstatfs(descriptor, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

bool ProcessMemory::Read(uint64_t address, absl::Span<uint8_t> bytes) {
  return pread(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(address)) ==
         std::ssize(bytes);
}

bool ProcessMemory::CopyOut(uint64_t address, absl::string_view bytes) {
  return pwrite(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(address)) ==
         std::ssize(bytes);
}

}  // namespace weft::programs
