#include "cli/guest/guest_command.h"

#include <sys/signalfd.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "cli/guest/guest_run.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "programs/preload/connection.h"

namespace weft::cli {
namespace {

// A guest that has its node's adapter, whether it has booted or not.
class AttachedGuest {
 public:
  AttachedGuest() = default;
  AttachedGuest(const AttachedGuest&) = delete;
  AttachedGuest& operator=(const AttachedGuest&) = delete;
  // The node is free for whatever the user starts next only when the server has hung up.
  ~AttachedGuest() {
    machine_.reset();
    shutdown(server(), SHUT_WR);
    for (char byte = 0; dropin::ReadExactly(server(), &byte, 1);) continue;
  }

  absl::Status Attach(const std::string& node) {
    WEFT_ASSIGN_OR_RETURN(machine_, VirtualMachine::Create());
    umad::Descriptor& frames = machine_->line(VirtualMachine::kFrames);
    const dropin::Answer answer = connection_.Call({.operation = dropin::Operation::kGuest}, node,
                                                   std::array{machine_->memory(), frames.get()});
    frames.Close();
    if (answer.result >= 0) return absl::OkStatus();
    const std::string why =
        absl::StrCat("weft: ", answer.bytes.empty() ? "the fabric has stopped" : answer.bytes);
    return answer.result == -EINVAL ? absl::InvalidArgumentError(why) : absl::UnavailableError(why);
  }

  VirtualMachine& machine() { return *machine_; }
  int server() const { return connection_.socket(); }

 private:
  dropin::Connection connection_;
  std::unique_ptr<VirtualMachine> machine_;
};

absl::StatusOr<umad::Descriptor> TakeSignalsForGuest() {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2}) {
    sigaddset(&set, signal);
  }
  umad::Descriptor source(signalfd(-1, &set, SFD_CLOEXEC));
  if (!source.is_open()) return absl::ErrnoToStatus(errno, "cannot wait for signals");
  sigprocmask(SIG_BLOCK, &set, nullptr);
  return source;
}

// Says what has gone wrong, if anything has. Returns nothing if the guest may boot again.
std::optional<ExitStatus> ConcludeGuestRun(const GuestRun& run, GuestRun::End end,
                                           const std::string& node) {
  using End = GuestRun::End;
  const auto show_log = [&](absl::string_view what) {
    std::cerr << "weft: the guest on " << Printable(node) << ' ' << what << ":\n"
              << run.log().Excerpt();
  };
  if (end == End::kMachineStopped && !run.has_started()) {
    show_log("did not boot");
    return ExitStatus::kLacking;
  }
  if (run.log().has_failure()) {
    show_log("has a failure in its kernel's log");
    return ExitStatus::kFailed;
  }
  if (end == End::kMachineStopped || end == End::kProtocolBroken) {
    show_log(end == End::kMachineStopped ? "stopped before the command ended"
                                         : "sent what its adapter cannot take");
    return ExitStatus::kFailed;
  }
  if (run.log().has_trouble()) show_log("has a warning in its kernel's log");
  if (end == End::kDetached) return std::nullopt;
  return static_cast<ExitStatus>(run.status());
}

absl::StatusOr<ExitStatus> RunInGuest(const GuestFlags& flags) {
  std::signal(SIGCHLD, SIG_DFL);  // Were it ignored, the statuses of children would be lost.
  DropPreloadedLibraries();
  std::error_code error;
  const std::string folder = std::filesystem::current_path(error);
  if (error) return absl::UnavailableError("weft: the working folder is gone");
  // A wrong node is refused before anything is fetched or built.
  auto guest = std::make_unique<AttachedGuest>();
  WEFT_RETURN_IF_ERROR(guest->Attach(flags.on));
  WEFT_ASSIGN_OR_RETURN(const BootFiles files, PrepareBootFiles(flags.kernel));
  WEFT_ASSIGN_OR_RETURN(const umad::Descriptor signals, TakeSignalsForGuest());

  while (true) {
    WEFT_RETURN_IF_ERROR(guest->machine().Boot(files, folder));
    GuestRun run(guest->machine(), guest->server(), signals.get(),
                 OrdersFor(flags.on, folder, flags.command));
    const GuestRun::End end = run.Wait();
    if (const std::optional<ExitStatus> status = ConcludeGuestRun(run, end, flags.on)) {
      return *status;
    }
    // After a reboot the node has power again.
    guest = std::make_unique<AttachedGuest>();
    if (const absl::Status again = guest->Attach(flags.on); !again.ok()) {
      std::cerr << "weft: the guest on " << Printable(flags.on)
                << " lost power before the command ended\n";
      return ExitStatus::kFailed;
    }
    std::cerr << "weft: " << Printable(flags.on) << " has rebooted, and runs the command again\n";
  }
}

}  // namespace

ExitStatus GuestCommand(const GuestFlags& flags) { return OrReport(RunInGuest(flags)); }

}  // namespace weft::cli
