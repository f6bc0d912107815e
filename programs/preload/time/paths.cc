#include "programs/preload/time/paths.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <charconv>
#include <string_view>

#include "programs/preload/time/call.h"
#include "programs/preload/time/descriptors.h"
#include "programs/preload/time/machine.h"
#include "programs/preload/time/threads.h"

namespace weft::lockstep {
namespace {

// Returns the text, which is cut short if it does not fit.
std::string_view Join(Path& out, std::string_view first, std::string_view second = "",
                      std::string_view third = "") {
  char* next = out.data();
  for (const std::string_view part : {first, second, third}) {
    next = std::copy_n(part.begin(), std::min<size_t>(part.size(), &out.back() - next), next);
  }
  *next = '\0';
  return {out.data(), next};
}

// The kernel's name for what is at `path`; empty if nothing is.
std::string_view Resolve(int at, const char* path, Path& out) {
  const int64_t number = Raw(SYS_openat, at, path, O_PATH | O_CLOEXEC);
  if (number < 0) return "";
  constexpr std::string_view kLinks = "/proc/self/fd/";
  std::array<char, 32> link{};
  std::to_chars(std::ranges::copy(kLinks, link.data()).out, &link.back(), number);
  const int64_t size = Raw(SYS_readlink, link.data(), out.data(), out.size());
  Raw(SYS_close, number);
  return {out.data(), static_cast<size_t>(std::max<int64_t>(size, 0))};
}

// Where `path` is or would be, with no links in it.
std::string_view RealPath(int at, const char* text, bool follows_link, Path& out) {
  if (follows_link) {
    if (const std::string_view whole = Resolve(at, text, out); !whole.empty()) return whole;
  }
  std::string_view path = text;
  while (path.size() > 1 && path.back() == '/') path.remove_suffix(1);
  const size_t name_at = path.rfind('/') + 1;
  const std::string_view name(path.data() + name_at, path.size() - name_at);
  Path given;
  Path folder;
  Join(given, {text, name_at}, ".");
  const std::string_view parent = Resolve(at, given.data(), folder);
  if (!parent.empty()) return Join(out, parent == "/" ? "" : parent, "/", name);
  // Its folder may be one that only the node's root has.
  return path.starts_with('/') && path.find("/../") == std::string_view::npos ? Join(out, path)
                                                                              : "";
}

bool IsInRunFolder(std::string_view real) {
  const std::string_view folder = baton->folder.data();
  return StartsWith(real, folder) && (real.size() == folder.size() || real[folder.size()] == '/');
}

// Writing to these leaves nothing behind. A pipe's name has no slash in front.
bool IsHarmless(std::string_view given, std::string_view real) {
  return (!real.empty() && !real.starts_with('/')) || real == "/dev/null" || real == "/dev/zero" ||
         real == "/dev/full" || (StartsWith(given, "/proc/self/") && StartsWith(real, "/proc/"));
}

// Gives the node's root those of the folders above `path` that the machine has.
void MakeFoldersAbove(Path& path) {
  char* real = path.data() + std::string_view(baton->node_root.data()).size();
  for (char* at = real; *at != '\0'; ++at) {
    if (*at != '/') continue;
    *at = '\0';
    const bool is_expected = at == real || Raw(SYS_access, real, F_OK) == 0;
    if (is_expected) Raw(SYS_mkdir, path.data(), S_IRWXU);
    *at = '/';
  }
}

const char* PathToRead(const char* path, Path& buffer) {
  if (path == nullptr || *path != '/' || IsInRunFolder(path)) return path;
  struct stat status;
  Join(buffer, baton->node_root.data(), path);
  if (Raw(SYS_lstat, buffer.data(), &status) != 0) return path;
  return S_ISDIR(status.st_mode) && Raw(SYS_access, path, F_OK) == 0 ? path : buffer.data();
}

// libc reaches another thread's name through /proc, which knows only the kernel's IDs.
const char* WithRealThreadId(const char* path, Path& buffer) {
  constexpr std::string_view kTasks = "/proc/self/task/";
  if (!StartsWith(path, kTasks)) return path;
  const auto name_file = [&](int id) {
    std::array<char, 16> digits{};
    std::to_chars(digits.data(), &digits.back(), id);
    return Join(buffer, kTasks, digits.data(), "/comm");
  };
  for (const Thread& thread : Threads()) {
    if (thread.is_live() && name_file(thread.id) == path) return name_file(thread.real_id).data();
  }
  return path;
}

int64_t Open(int at, const char* path, int flags, int64_t mode) {
  if (path == nullptr) return -EFAULT;
  if (const Result made_up = OpenMachineFile(path)) return *made_up;
  Path thread_file;
  path = WithRealThreadId(path, thread_file);
  const bool changes = (flags & O_ACCMODE) != O_RDONLY || (flags & (O_CREAT | O_TRUNC)) != 0;
  Path buffer;
  const char* used =
      changes ? PathToChange(at, path, /*follows_link=*/true, buffer) : PathToRead(path, buffer);
  // The opening of a FIFO would wait for its other end.
  const int64_t number = Raw(SYS_openat, at, used, flags | O_NONBLOCK, mode);
  if (number < 0) return number;
  if ((flags & O_NONBLOCK) == 0) Raw(SYS_fcntl, number, F_SETFL, flags);
  baton->opened_or_closed = true;
  NoteEffect();
  return number;
}

// libc buffers a terminal by lines, so each line of output is seen when it is printed.
int64_t ShowOutputAsTerminal(int number, int64_t result, struct stat* status) {
  constexpr unsigned kTerminalMajor = 136;
  if (result != 0 || !S_ISFIFO(status->st_mode) || DescriptorOf(number).kind != Kind::kOutput)
    return result;
  *status = {.st_nlink = 1,
             .st_mode = S_IFCHR | S_IRUSR | S_IWUSR,
             .st_rdev = kTerminalMajor << 8,
             .st_blksize = 1024};
  return 0;
}

int64_t Reading(Call call, size_t index) {
  Path buffer;
  call.arguments[index] = AsArgument(PathToRead(call.Pointer<const char>(index), buffer));
  return call.Pass();
}

enum class Style : uint8_t { kPlain, kAt };  // With kAt, a folder's descriptor precedes each path.
enum class Links : uint8_t { kFollowed, kNotFollowed };

int64_t Changing(Call call, Style style, Links links, std::initializer_list<size_t> indices) {
  std::array<Path, 2> buffers;
  Path* buffer = buffers.data();
  for (const size_t index : indices) {
    const char* path = call.Pointer<const char>(index);
    if (path == nullptr || *path == '\0') continue;
    const int at = style == Style::kAt ? call.Int(index - 1) : AT_FDCWD;
    call.arguments[index] =
        AsArgument(PathToChange(at, path, links == Links::kFollowed, *buffer++));
  }
  return call.Pass();
}

Result ChangingCall(const Call& call) {
  switch (call.number) {
    case SYS_mkdir:
    case SYS_rmdir:
    case SYS_unlink:
    case SYS_mknod:
    case SYS_lchown:
      return Changing(call, Style::kPlain, Links::kNotFollowed, {0});
    case SYS_chmod:
    case SYS_chown:
    case SYS_truncate:
    case SYS_utime:
    case SYS_utimes:
      return Changing(call, Style::kPlain, Links::kFollowed, {0});
    case SYS_symlink:
      return Changing(call, Style::kPlain, Links::kNotFollowed, {1});
    case SYS_rename:
    case SYS_link:
      return Changing(call, Style::kPlain, Links::kNotFollowed, {0, 1});
    case SYS_mkdirat:
    case SYS_unlinkat:
    case SYS_mknodat:
      return Changing(call, Style::kAt, Links::kNotFollowed, {1});
    case SYS_fchmodat:
    case SYS_fchownat:
    case SYS_utimensat:
      return Changing(call, Style::kAt, Links::kFollowed, {1});
    case SYS_symlinkat:
      return Changing(call, Style::kAt, Links::kNotFollowed, {2});
    case SYS_renameat:
    case SYS_renameat2:
    case SYS_linkat:
      return Changing(call, Style::kAt, Links::kNotFollowed, {1, 3});
    default:
      return std::nullopt;
  }
}

}  // namespace

const char* PathToChange(int at, const char* path, bool follows_link, Path& buffer) {
  Path storage;
  const std::string_view real = RealPath(at, path, follows_link, storage);
  if (IsInRunFolder(real) || (follows_link && IsHarmless(path, real))) return path;
  if (real.empty()) return "";
  Join(buffer, baton->node_root.data(), real);
  MakeFoldersAbove(buffer);
  return buffer.data();
}

Result PathCall(const Call& call) {
  switch (call.number) {
    case SYS_open:
      return Open(AT_FDCWD, call.Pointer<const char>(0), call.Int(1), call.arguments[2]);
    case SYS_creat:
      return Open(AT_FDCWD, call.Pointer<const char>(0), O_CREAT | O_WRONLY | O_TRUNC,
                  call.arguments[1]);
    case SYS_openat:
      return Open(call.Int(0), call.Pointer<const char>(1), call.Int(2), call.arguments[3]);
    case SYS_fstat:
      return ShowOutputAsTerminal(call.Int(0), call.Pass(), call.Pointer<struct stat>(1));
    case SYS_newfstatat:
      return ShowOutputAsTerminal(call.Int(0), Reading(call, 1), call.Pointer<struct stat>(2));
    case SYS_stat:
    case SYS_lstat:
    case SYS_access:
    case SYS_readlink:
    case SYS_chdir:
    case SYS_statfs:
    case SYS_getxattr:
    case SYS_lgetxattr:
    case SYS_listxattr:
    case SYS_llistxattr:
      return Reading(call, 0);
    case SYS_statx:
    case SYS_faccessat:
    case SYS_faccessat2:
    case SYS_readlinkat:
      return Reading(call, 1);
    default:
      return ChangingCall(call);
  }
}

}  // namespace weft::lockstep
