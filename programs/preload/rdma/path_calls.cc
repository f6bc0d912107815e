// Leads the paths of InfiniBand's sysfs classes and devices into a tree that the server keeps. The
// machine's own adapters are never reached: with no server, those paths do not exist.
#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <string>

#include "programs/preload/rdma/device_calls.h"
#include "programs/preload/rdma/hook.h"
#include "programs/preload/rdma/waits.h"

namespace weft::dropin {
namespace {

bool IsOurs(const char* path) {
  constexpr std::array kPrefixes{"/sys/class/infiniband", "/sys/class/misc/rdma_cm",
                                 "/dev/infiniband"};
  return path != nullptr && std::ranges::any_of(kPrefixes, [path](const char* prefix) {
           return std::strncmp(path, prefix, std::strlen(prefix)) == 0;
         });
}

enum class Use : uint8_t { kInspect, kOpen };

// Gives `call` the path that it should use.
template <typename Call>
auto WithPath(const char* path, Use use, Call call) {
  if (!IsOurs(path)) return call(path);
  const Answer root = Explained(Ask({.operation = Operation::kSysfs, .port = use == Use::kOpen},
                                    std::string(path).append(1, '\0').append(OwnNodes())));
  return call(root.result < 0 ? "" : (root.bytes + path).c_str());
}

template <typename Call>
int Open(const char* path, int flags, Call call) {
  if (IsOurs(path)) {
    if (const std::optional<int> device = OpenDevice(path, flags)) return *device;
  }
  return WithPath(path, Use::kOpen, call);
}

mode_t ModeArgument(int flags, va_list rest) {
  return (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
}

}  // namespace

// In `arguments`, the path that is passed on is called `to`.
// NOLINTBEGIN(bugprone-macro-parentheses): `arguments` brings its own.
#define WEFT_PATH_HOOK(use, Result, name, parameters, arguments)                                \
  WEFT_HOOK(Result, name, parameters) {                                                         \
    return WithPath(path, Use::use, [&](const char* to) { return WEFT_NEXT(name) arguments; }); \
  }

#define WEFT_OPEN_HOOK(name, parameters, arguments)                                      \
  WEFT_HOOK(int, name, parameters) {                                                     \
    va_list rest;                                                                        \
    va_start(rest, flags);                                                               \
    const mode_t mode = ModeArgument(flags, rest);                                       \
    va_end(rest);                                                                        \
    return Open(path, flags, [&](const char* to) { return WEFT_NEXT(name) arguments; }); \
  }
// NOLINTEND(bugprone-macro-parentheses)

// clang-format off
WEFT_OPEN_HOOK(open, (const char* path, int flags, ...), (to, flags, mode))
WEFT_OPEN_HOOK(open64, (const char* path, int flags, ...), (to, flags, mode))
WEFT_OPEN_HOOK(openat, (int at, const char* path, int flags, ...), (at, to, flags, mode))
WEFT_OPEN_HOOK(openat64, (int at, const char* path, int flags, ...), (at, to, flags, mode))

WEFT_PATH_HOOK(kOpen, FILE*, fopen, (const char* path, const char* mode), (to, mode))
WEFT_PATH_HOOK(kOpen, FILE*, fopen64, (const char* path, const char* mode), (to, mode))
WEFT_PATH_HOOK(kOpen, DIR*, opendir, (const char* path), (to))
WEFT_PATH_HOOK(kOpen, int, scandir, (const char* path, void* list, void* keep, void* order), (to, list, keep, order))
WEFT_PATH_HOOK(kOpen, int, scandir64, (const char* path, void* list, void* keep, void* order), (to, list, keep, order))
WEFT_PATH_HOOK(kOpen, int, chdir, (const char* path), (to))
WEFT_PATH_HOOK(kInspect, int, access, (const char* path, int mode), (to, mode))
WEFT_PATH_HOOK(kInspect, int, eaccess, (const char* path, int mode), (to, mode))
WEFT_PATH_HOOK(kInspect, int, euidaccess, (const char* path, int mode), (to, mode))
WEFT_PATH_HOOK(kInspect, int, faccessat, (int at, const char* path, int mode, int flags), (at, to, mode, flags))
WEFT_PATH_HOOK(kInspect, int, stat, (const char* path, void* status), (to, status))
WEFT_PATH_HOOK(kInspect, int, stat64, (const char* path, void* status), (to, status))
WEFT_PATH_HOOK(kInspect, int, lstat, (const char* path, void* status), (to, status))
WEFT_PATH_HOOK(kInspect, int, lstat64, (const char* path, void* status), (to, status))
WEFT_PATH_HOOK(kInspect, int, fstatat, (int at, const char* path, void* status, int flags), (at, to, status, flags))
WEFT_PATH_HOOK(kInspect, int, fstatat64, (int at, const char* path, void* status, int flags), (at, to, status, flags))
WEFT_PATH_HOOK(kInspect, int, statx, (int at, const char* path, int flags, unsigned mask, void* status), (at, to, flags, mask, status))
WEFT_PATH_HOOK(kInspect, ssize_t, readlink, (const char* path, char* target, size_t size), (to, target, size))
WEFT_PATH_HOOK(kInspect, ssize_t, getxattr, (const char* path, const char* name, void* value, size_t size), (to, name, value, size))
WEFT_PATH_HOOK(kInspect, ssize_t, lgetxattr, (const char* path, const char* name, void* value, size_t size), (to, name, value, size))

// Fortified programs call these.
WEFT_HOOK(int, __open_2, (const char* path, int flags)) { return Hook_open(path, flags, 0); }
WEFT_HOOK(int, __open64_2, (const char* path, int flags)) { return Hook_open64(path, flags, 0); }
WEFT_HOOK(int, __openat_2, (int at, const char* path, int flags)) { return Hook_openat(at, path, flags, 0); }
WEFT_HOOK(int, __openat64_2, (int at, const char* path, int flags)) { return Hook_openat64(at, path, flags, 0); }

// Programs that were built for glibc before 2.33 call these.
WEFT_HOOK(int, __xstat, (int /*version*/, const char* path, void* status)) { return Hook_stat(path, status); }
WEFT_HOOK(int, __xstat64, (int /*version*/, const char* path, void* status)) { return Hook_stat(path, status); }
WEFT_HOOK(int, __lxstat, (int /*version*/, const char* path, void* status)) { return Hook_lstat(path, status); }
WEFT_HOOK(int, __lxstat64, (int /*version*/, const char* path, void* status)) { return Hook_lstat(path, status); }
// clang-format on

}  // namespace weft::dropin
