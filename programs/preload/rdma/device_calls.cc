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
#include <tuple>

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

struct File {
  int descriptor = -1;
  FileKind kind = FileKind::kOther;
  ino_t inode = 0;
};

File FileOf(int descriptor) {
  struct stat status {};
  if (fstatat(descriptor, "", &status, AT_EMPTY_PATH) != 0) return {};
  return {descriptor, KindOf(status), status.st_ino};
}

off_t PlaceOfFlags(uint32_t handle) {
  return static_cast<off_t>(handle % kHandleCount * sizeof(QpFlags));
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
         // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): the kernel wrote them.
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
int Forward(const File& device, std::string_view command, int named = -1) {
  const std::array descriptors{device.descriptor, named};
  const Answer answer =
      AskWithMemory({.operation = Operation::kCommand}, command,
                    std::span(descriptors).first(named < 0 ? 1 : 2), device.inode);
  if (answer.result < 0) return -answer.result;
  if (answer.bytes.empty()) return 0;
  if (answer.descriptor < 0) return EMFILE;
  std::memcpy(StructAt<void*>(answer.bytes), &answer.descriptor, sizeof(answer.descriptor));
  return 0;
}

// As on hardware, a program does not wait for the adapter to take its sends. Only outside RTS may
// the doorbell fail. One that the server has yet to hear does for all that is posted meanwhile.
int RingDoorbell(const File& device, std::string_view command) {
  const uint32_t handle = StructAt<ib_uverbs_post_send>(command, kCommandHeaderSize).qp_handle;
  const QpFlags flags = FlagsOfQp(device.descriptor, handle);
  if (flags.state != IBV_QPS_RTS) return Forward(device, command);
  if (flags.is_rung != 0) return 0;
  const Uncancellable uncancellable;
  const uint8_t is_rung = 1;
  const off_t place = PlaceOfFlags(handle) + static_cast<off_t>(offsetof(QpFlags, is_rung));
  std::ignore = pwrite(device.descriptor, &is_rung, sizeof(is_rung), place);
  return TellWithoutWaiting(device.inode, command) ? 0 : Forward(device, command);
}

int WriteVerbs(const File& device, std::string_view command) {
  const auto code = StructAt<uint32_t>(command);
  if (code == IB_USER_VERBS_CMD_POST_SEND) return RingDoorbell(device, command);
  if (code == IB_USER_VERBS_CMD_REG_MR &&
      !MayPin(StructAt<ib_uverbs_reg_mr>(command, kCommandHeaderSize))) {
    return EFAULT;
  }
  if (code != IB_USER_VERBS_CMD_CREATE_CQ) return Forward(device, command);
  return Forward(device, command,
                 StructAt<ib_uverbs_create_cq>(command, kCommandHeaderSize).comp_channel);
}

int WriteRdmaCm(const File& channel, std::string_view command) {
  const auto code = StructAt<uint32_t>(command);
  if (code == RDMA_USER_CM_CMD_MIGRATE_ID) {
    return Forward(channel, command,
                   static_cast<int>(StructAt<rdma_ucm_migrate_id>(command, kCommandHeaderSize).fd));
  }
  if (code != RDMA_USER_CM_CMD_GET_EVENT) return Forward(channel, command);
  while (true) {
    if (const int error = AwaitCmEvent(channel.descriptor)) return error;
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

bool IsVerbsDevice(int descriptor) { return FileOf(descriptor).kind == FileKind::kVerbs; }

// The program posts and then reads the flags; the server sets them and then reads the rings.
QpFlags FlagsOfQp(int device, uint32_t handle) {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  const Uncancellable uncancellable;
  QpFlags flags;
  std::ignore = pread(device, &flags, sizeof(flags), PlaceOfFlags(handle));
  return flags;
}

WEFT_HOOK(ssize_t, write, (int descriptor, const void* bytes, size_t size)) {
  const int errno_before = errno;
  const ssize_t count = WEFT_NEXT(write)(descriptor, bytes, size);
  if (count >= 0 || (errno != EINVAL && errno != EBADF)) return count;
  int error = errno;
  const std::string_view command(static_cast<const char*>(bytes), size);
  if (const File file = FileOf(descriptor); file.kind != FileKind::kOther) {
    error = size > kMaxCommandSize          ? EINVAL
            : file.kind == FileKind::kVerbs ? WriteVerbs(file, command)
                                            : WriteRdmaCm(file, command);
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
