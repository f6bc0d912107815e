#include "cli/guest/virtual_machine.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace weft::cli {
namespace {

// All of it lies below the hole for devices, so a physical address is an offset in the file.
constexpr off_t kGuestMemoryBytes = off_t{1} << 30;

// An oops or a hung task ends in a panic, and that ends qemu. Without KVM, the self-tests and the
// mitigations would take much of the time.
constexpr const char* kKernelArguments =
    "console=ttyS0 loglevel=5 panic=-1 oops=panic sysctl.kernel.hung_task_panic=1 "
    "mitigations=off nokaslr no_timer_check cryptomgr.notests";

}  // namespace

absl::StatusOr<std::unique_ptr<VirtualMachine>> VirtualMachine::Create() {
  std::unique_ptr<VirtualMachine> made(new VirtualMachine);
  made->memory_ = umad::Descriptor(memfd_create("weft-guest", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!made->memory_.is_open() || ftruncate(made->memory(), kGuestMemoryBytes) != 0 ||
      fcntl(made->memory(), F_ADD_SEALS, F_SEAL_SHRINK) != 0) {
    return absl::ErrnoToStatus(errno, "cannot make a guest's memory");
  }
  for (size_t line = 0; line < kLineCount; ++line) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
      return absl::ErrnoToStatus(errno, "cannot make a guest's sockets");
    }
    made->ours_[line] = umad::Descriptor(ends[0]);
    made->theirs_[line] = umad::Descriptor(ends[1]);
  }
  return made;
}

std::vector<std::string> VirtualMachine::CommandLine(const BootFiles& files,
                                                     const std::string& folder) const {
  std::vector<std::string> words = {"qemu-system-x86_64", "-nodefaults", "-no-user-config",
                                    "-no-reboot"};
  const auto add = [&](const char* option, const auto&... value) {
    words.insert(words.end(), {option, absl::StrCat(value...)});
  };
  add("-machine", "memory-backend=ram,accel=", files.accelerators);
  add("-m", kGuestMemoryBytes >> 20);
  add("-object", "memory-backend-file,id=ram,share=on,size=", kGuestMemoryBytes,
      ",mem-path=/proc/self/fd/", memory());
  add("-display", "none");
  add("-kernel", files.kernel);
  add("-initrd", files.initramfs);
  add("-append", kKernelArguments);
  constexpr const char* kShared = "local,security_model=none,multidevs=remap,mount_tag=";
  add("-virtfs", kShared, "host,readonly=on,path=/");
  add("-virtfs", kShared, "folder,path=", absl::StrReplaceAll(folder, {{",", ",,"}}));
  add("-device", "virtio-serial-pci,max_ports=", kErrors + 2);
  for (size_t line = 0; line < kLineCount; ++line) {
    add("-chardev", "socket,id=line", line, ",fd=", theirs_[line].get());
    if (line <= kErrors) add("-device", "virtserialport,chardev=line", line, ",nr=", line + 1);
  }
  add("-serial", "chardev:line", +kLog);
  add("-mon", "line", +kMonitor);
  return words;
}

void VirtualMachine::BecomeQemu(std::vector<std::string> words, pid_t parent) const {
  // The terminal's keys are for the command, and qemu does not outlive us.
  setsid();
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(EXIT_FAILURE);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  fcntl(memory(), F_SETFD, 0);
  for (const umad::Descriptor& end : theirs_) fcntl(end.get(), F_SETFD, 0);
  dup2(theirs_[kLog].get(), STDOUT_FILENO);
  dup2(theirs_[kLog].get(), STDERR_FILENO);

  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  execvp(arguments[0], arguments.data());
  std::perror(arguments[0]);
  _exit(EXIT_FAILURE);
}

absl::Status VirtualMachine::Boot(const BootFiles& files, const std::string& folder) {
  const pid_t self = getpid();
  const pid_t child = fork();
  if (child < 0) return absl::ErrnoToStatus(errno, "cannot start qemu");
  if (child == 0) BecomeQemu(CommandLine(files, folder), self);
  qemu_ = child;
  theirs_ = {};
  return absl::OkStatus();
}

void VirtualMachine::SetPaused(bool paused) {
  const absl::string_view command = paused ? "stop\n" : "cont\n";
  send(ours_[kMonitor].get(), command.data(), command.size(), MSG_NOSIGNAL);
}

void VirtualMachine::PowerOff() {
  if (qemu_ == 0) return;
  kill(qemu_, SIGKILL);
  waitpid(std::exchange(qemu_, 0), nullptr, 0);
}

}  // namespace weft::cli
