#include "programs/preload/time/machine.h"

#include <fcntl.h>
#include <linux/prctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cstring>

#include "programs/preload/time/clocks.h"
#include "programs/preload/time/descriptors.h"
#include "programs/preload/time/reports.h"

namespace weft::lockstep {
namespace {

constexpr uint64_t kMemoryBytes = uint64_t{16} << 30;

struct MachineFile {
  std::string_view path;
  std::string_view text;
};

static_assert(kCyclesPerNanosecond == 2);
constexpr std::array kMachineFiles{
    MachineFile{"/proc/cpuinfo",
                "processor\t: 0\nmodel name\t: Weft\ncpu MHz\t\t: 2000.000\n\n"
                "processor\t: 1\nmodel name\t: Weft\ncpu MHz\t\t: 2000.000\n\n"},
    MachineFile{"/proc/stat", "cpu  0 0 0 0 0 0 0\ncpu0 0 0 0 0 0 0 0\ncpu1 0 0 0 0 0 0 0\n"},
    MachineFile{"/proc/meminfo",
                "MemTotal: 16777216 kB\nMemFree: 16777216 kB\nMemAvailable: 16777216 kB\n"
                "Hugepagesize: 2048 kB\n"},
    MachineFile{"/proc/loadavg", "0.00 0.00 0.00 1/1 1\n"},
    MachineFile{"/proc/uptime", "1000.00 1000.00\n"},
    MachineFile{"/proc/sys/kernel/random/boot_id", "00000000-0000-4000-8000-000000000000\n"},
    MachineFile{"/sys/devices/system/cpu/online", "0-1\n"},
    MachineFile{"/sys/devices/system/cpu/possible", "0-1\n"},
    MachineFile{"/sys/devices/system/cpu/present", "0-1\n"}};

// These never wait, and tell nothing that changes from one run to the next.
constexpr std::array kPassedCalls{SYS_mmap,
                                  SYS_munmap,
                                  SYS_mprotect,
                                  SYS_mremap,
                                  SYS_brk,
                                  SYS_madvise,
                                  SYS_msync,
                                  SYS_mlock,
                                  SYS_mlock2,
                                  SYS_munlock,
                                  SYS_mlockall,
                                  SYS_munlockall,
                                  SYS_mbind,
                                  SYS_get_mempolicy,
                                  SYS_set_mempolicy,
                                  SYS_lseek,
                                  SYS_pread64,
                                  SYS_pwrite64,
                                  SYS_preadv,
                                  SYS_pwritev,
                                  SYS_ftruncate,
                                  SYS_fallocate,
                                  SYS_fadvise64,
                                  SYS_fstatfs,
                                  SYS_fchmod,
                                  SYS_fchown,
                                  SYS_fgetxattr,
                                  SYS_flistxattr,
                                  SYS_getdents64,
                                  SYS_getcwd,
                                  SYS_fchdir,
                                  SYS_umask,
                                  SYS_ioctl,
                                  SYS_pipe,
                                  SYS_pipe2,
                                  SYS_socketpair,
                                  SYS_eventfd,
                                  SYS_eventfd2,
                                  SYS_epoll_create,
                                  SYS_epoll_create1,
                                  SYS_memfd_create,
                                  SYS_getuid,
                                  SYS_geteuid,
                                  SYS_getgid,
                                  SYS_getegid,
                                  SYS_getresuid,
                                  SYS_getresgid,
                                  SYS_getgroups,
                                  SYS_capget,
                                  SYS_getrlimit,
                                  SYS_arch_prctl,
                                  SYS_personality,
                                  SYS_sched_get_priority_max,
                                  SYS_sched_get_priority_min};

// These have no meaning for threads that run one at a time, on files that do not last.
constexpr std::array kIgnoredCalls{SYS_sched_setaffinity,
                                   SYS_sched_setscheduler,
                                   SYS_sched_setparam,
                                   SYS_sched_getscheduler,
                                   SYS_setpriority,
                                   SYS_membarrier,
                                   SYS_fsync,
                                   SYS_fdatasync,
                                   SYS_sync,
                                   SYS_setpgid};

int64_t SetLimit(int resource, const rlimit* wanted, rlimit* old) {
  if (wanted != nullptr && resource == RLIMIT_NOFILE && wanted->rlim_max > kMaxDescriptors)
    return -EPERM;
  return Raw(SYS_prlimit64, 0, resource, wanted, old);
}

int64_t ControlProcess(const Call& call) {
  switch (call.Int(0)) {
    case PR_SET_PDEATHSIG:  // It ends the program when `weft` is killed, and stays.
      return 0;
    case PR_SET_TSC:
    case PR_SET_SECCOMP:
    case PR_SET_SYSCALL_USER_DISPATCH:
      Refuse("traps its own instructions or system calls");
    default:
      return call.Pass();
  }
}

}  // namespace

void FillWithRandomBytes(void* bytes, size_t size) {
  // It is a stream of its own, so that a new schedule changes no random number.
  static constinit uint64_t draws = 0;
  Chance(Chance(~baton->seed + ++draws).Next()).Fill(bytes, size);
}

Result OpenMachineFile(std::string_view path) {
  if (path == "/dev/urandom" || path == "/dev/random") {
    const int64_t number = Raw(SYS_open, "/dev/zero", O_RDWR);
    if (number >= 0) DescriptorOf(static_cast<int>(number)).kind = Kind::kRandom;
    return number;
  }
  if (path == "/dev/tty") return -ENXIO;
  const auto* file = std::ranges::find(kMachineFiles, path, &MachineFile::path);
  if (file == kMachineFiles.end()) return std::nullopt;
  const int64_t number = Raw(SYS_memfd_create, "machine", MFD_CLOEXEC);
  Raw(SYS_pwrite64, number, file->text.data(), file->text.size(), 0);
  return number;
}

Result MachineCall(const Call& call) {
  switch (call.number) {
    case SYS_getrandom:
      FillWithRandomBytes(call.Pointer<void>(0), call.arguments[1]);
      return call.arguments[1];
    case SYS_uname: {
      const int64_t result = call.Pass();
      if (result == 0) std::ranges::copy(baton->host_name, call.Pointer<utsname>(0)->nodename);
      return result;
    }
    case SYS_sysinfo:
      *call.Pointer<struct sysinfo>(0) = {.uptime = 1000,
                                          .totalram = kMemoryBytes,
                                          .freeram = kMemoryBytes,
                                          .procs = 1,
                                          .mem_unit = 1};
      return 0;
    case SYS_sched_getaffinity:
      if (call.Int(1) < 8) return -EINVAL;
      *call.Pointer<uint64_t>(2) = 0b11;
      return 8;
    case SYS_sched_getparam:
      *call.Pointer<int>(1) = 0;
      return 0;
    case SYS_getpriority:
      return 20;  // The kernel's way of saying 0.
    case SYS_getppid:
      return 1;
    case SYS_getpgrp:
    case SYS_getpgid:
    case SYS_getsid:
    case SYS_setsid:
      return baton->process_id;
    case SYS_wait4:
    case SYS_waitid:
      return -ECHILD;
    // Their callers then read and write.
    case SYS_copy_file_range:
    case SYS_sendfile:
      return -ENOSYS;
    case SYS_setrlimit:
      return SetLimit(call.Int(0), call.Pointer<rlimit>(1), nullptr);
    case SYS_prlimit64:
      return SetLimit(call.Int(1), call.Pointer<rlimit>(2), call.Pointer<rlimit>(3));
    case SYS_prctl:
      return ControlProcess(call);
    default:
      if (std::ranges::find(kPassedCalls, call.number) != kPassedCalls.end()) return call.Pass();
      if (std::ranges::find(kIgnoredCalls, call.number) != kIgnoredCalls.end()) return 0;
      return std::nullopt;
  }
}

}  // namespace weft::lockstep
