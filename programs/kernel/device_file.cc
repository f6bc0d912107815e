#include "programs/kernel/device_file.h"

#include <sys/stat.h>

#include <cerrno>

namespace weft::programs {

FileId IdOf(int descriptor) {
  struct stat status {};
  return fstat(descriptor, &status) == 0 ? FileId(status.st_dev, status.st_ino) : FileId();
}

int ErrnoOf(const absl::Status& status) {
  if (status.ok()) return 0;
  if (absl::IsResourceExhausted(status)) return ENOMEM;
  if (absl::IsAlreadyExists(status)) return EADDRINUSE;
  return absl::IsUnavailable(status) ? ENETDOWN : EINVAL;
}

}  // namespace weft::programs
