// A device file is a real descriptor on which every `write` fails. So the hook lets each write
// through first, and looks at a descriptor only after a failure.
#include "programs/preload/rdma/device_calls.h"

#include <fcntl.h>
#include <infiniband/verbs.h>
#include <netinet/in.h>
#include <rdma/rdma_user_cm.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "programs/preload/rdma/hook.h"
#include "programs/preload/rdma/waits.h"

namespace weft::dropin {
namespace {

constinit std::atomic<bool> has_opened_device = false;

enum class FileKind : uint8_t { kOther, kVerbs, kRdmaCm };

FileKind KindOf(const struct stat& status) {
  if ((status.st_mode & ALLPERMS) != kDeviceFileMode) return FileKind::kOther;
  if (S_ISFIFO(status.st_mode)) return FileKind::kRdmaCm;
  return S_ISREG(status.st_mode) && status.st_nlink == 0 ? FileKind::kVerbs : FileKind::kOther;
}

FileKind KindOf(int descriptor) {
  struct stat status {};
  return fstatat(descriptor, "", &status, AT_EMPTY_PATH) == 0 ? KindOf(status) : FileKind::kOther;
}

// Both kinds of command have a header of this size.
constexpr size_t kCommandHeaderSize = sizeof(ib_uverbs_cmd_hdr);
static_assert(kCommandHeaderSize == sizeof(rdma_ucm_cmd_hdr));

// The server's way into our memory ignores the pages' protection, so that is checked here, as the
// kernel does when it pins them.
bool MayPin(const ib_uverbs_reg_mr& region) {
  constexpr uint32_t kWrites = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
                               IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_MW_BIND;
  const Uncancellable uncancellable;
  FILE* maps = std::fopen("/proc/self/maps", "re");
  if (maps == nullptr) return false;
  uint64_t checked = region.start;
  uint64_t start = 0;
  uint64_t end = 0;
  std::array<char, 5> rights{};
  while (checked - region.start < region.length &&
         std::fscanf(maps, "%" SCNx64 "-%" SCNx64 " %4s%*[^\n]", &start, &end, rights.data()) ==
             3) {
    if (end <= checked) continue;
    if (start > checked || rights[(region.access_flags & kWrites) != 0 ? 1 : 0] == '-') break;
    checked = end;
  }
  std::fclose(maps);
  return checked - region.start >= region.length;
}

// Returns 0 or an errno. `named` is a descriptor that the command names, or negative.
int Forward(int device, std::string_view command, int named = -1) {
  const std::array descriptors{device, named};
  const Answer answer = AskWithMemory({.operation = Operation::kCommand}, command,
                                      std::span(descriptors).first(named < 0 ? 1 : 2));
  if (answer.result < 0) return -answer.result;
  if (answer.bytes.empty()) return 0;
  if (answer.descriptor < 0) return EMFILE;
  std::memcpy(StructAt<void*>(answer.bytes), &answer.descriptor, sizeof(answer.descriptor));
  return 0;
}

int WriteVerbs(int device, std::string_view command) {
  const auto code = StructAt<uint32_t>(command);
  if (code == IB_USER_VERBS_CMD_REG_MR &&
      !MayPin(StructAt<ib_uverbs_reg_mr>(command, kCommandHeaderSize))) {
    return EFAULT;
  }
  if (code != IB_USER_VERBS_CMD_CREATE_CQ) return Forward(device, command);
  return Forward(device, command,
                 StructAt<ib_uverbs_create_cq>(command, kCommandHeaderSize).comp_channel);
}

int WriteRdmaCm(int channel, std::string_view command) {
  const auto code = StructAt<uint32_t>(command);
  if (code == RDMA_USER_CM_CMD_MIGRATE_ID) {
    return Forward(channel, command,
                   static_cast<int>(StructAt<rdma_ucm_migrate_id>(command, kCommandHeaderSize).fd));
  }
  if (code != RDMA_USER_CM_CMD_GET_EVENT) return Forward(channel, command);
  while (true) {
    if (const int error = AwaitCmEvent(channel)) return error;
    // The event may have been withdrawn since its byte was read.
    if (const int error = Forward(channel, command); error != EAGAIN) return error;
  }
}

}  // namespace

std::optional<int> OpenDevice(std::string_view path, int flags) {
  constexpr std::string_view kVerbsPrefix = "/dev/infiniband/uverbs";
  Request request{.operation = Operation::kOpenRdmaCm};
  if (path.starts_with(kVerbsPrefix)) {
    request.operation = Operation::kOpenVerbs;
    const char* end = path.data() + path.size();
    const auto parsed = std::from_chars(path.data() + kVerbsPrefix.size(), end, request.device);
    if (parsed.ec != std::errc() || parsed.ptr != end) return std::nullopt;
  } else if (path != "/dev/infiniband/rdma_cm") {
    return std::nullopt;
  }
  const Answer answer = Explained(AskWithMemory(request, OwnNodes()));
  if (answer.descriptor < 0) {
    errno = answer.result < 0 ? -answer.result : EMFILE;
    return -1;
  }
  if ((flags & O_CLOEXEC) == 0) fcntl(answer.descriptor, F_SETFD, 0);
  fcntl(answer.descriptor, F_SETFL, flags & O_NONBLOCK);
  has_opened_device = true;
  return answer.descriptor;
}

bool HasOpenedDevice() { return has_opened_device; }

bool IsVerbsDevice(int descriptor) { return KindOf(descriptor) == FileKind::kVerbs; }

WEFT_HOOK(ssize_t, write, (int descriptor, const void* bytes, size_t size)) {
  const int errno_before = errno;
  const ssize_t count = WEFT_NEXT(write)(descriptor, bytes, size);
  if (count >= 0 || (errno != EINVAL && errno != EBADF)) return count;
  int error = errno;
  const std::string_view command(static_cast<const char*>(bytes), size);
  if (const FileKind kind = KindOf(descriptor); kind != FileKind::kOther) {
    error = size > kMaxCommandSize     ? EINVAL
            : kind == FileKind::kVerbs ? WriteVerbs(descriptor, command)
                                       : WriteRdmaCm(descriptor, command);
  }
  errno = error != 0 ? error : errno_before;
  return error != 0 ? -1 : static_cast<ssize_t>(size);
}

// The libraries accept only a character device.
WEFT_HOOK(int, fstat, (int descriptor, struct stat* status)) {
  const int result = WEFT_NEXT(fstat)(descriptor, status);
  if (result == 0 && KindOf(*status) != FileKind::kOther) status->st_mode = S_IFCHR | DEFFILEMODE;
  return result;
}

// On 64-bit machines these differ from `fstat` only in name. Programs that were built for glibc
// before 2.33 call the last two.
static_assert(sizeof(struct stat) == sizeof(struct stat64));
WEFT_HOOK(int, fstat64, (int descriptor, struct stat* status)) {
  return Hook_fstat(descriptor, status);
}
WEFT_HOOK(int, __fxstat, (int /*version*/, int descriptor, struct stat* status)) {
  return Hook_fstat(descriptor, status);
}
WEFT_HOOK(int, __fxstat64, (int /*version*/, int descriptor, struct stat* status)) {
  return Hook_fstat(descriptor, status);
}

}  // namespace weft::dropin
