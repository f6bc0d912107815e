#include "cli/sm/sm_on_hardware.h"

#include <unistd.h>

#include <filesystem>
#include <memory>
#include <optional>

#include "absl/strings/str_cat.h"
#include "cli/hardware_session.h"
#include "cli/sm/background.h"
#include "cli/sm/lid_file.h"
#include "cli/sm/sm_configuration.h"
#include "mad/support/output_file.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "sm/smp/fault_log.h"

namespace weft::cli {
namespace {

// The file is there for as long as the result lives.
absl::StatusOr<Handle> WritePidFile(const std::string& path) {
  if (path.empty()) return Handle();
  if (std::error_code ignored; std::filesystem::is_regular_file(path, ignored)) {
    WEFT_ASSIGN_OR_RETURN(const TextFile old, TextFile::Read(path, TextKind::kConfiguration));
    if (old.text().find_first_not_of("0123456789 \n") != std::string::npos) {
      return absl::InvalidArgumentError(
          absl::StrCat(Printable(path), " holds no process ID, and --pidfile will not replace it"));
    }
  }
  WEFT_RETURN_IF_ERROR(WriteFile(path, absl::StrCat(getpid(), "\n")));
  return Handle([path] {
    std::error_code ignored;
    if (std::filesystem::is_regular_file(path, ignored)) std::filesystem::remove(path, ignored);
  });
}

}  // namespace

absl::StatusOr<sm::Summary> ManageRealSubnet(const SmFlags& flags,
                                             const sm::Configuration& configuration,
                                             const FileTexts& files) {
  std::optional<Background> background;
  if (flags.detach) {
    WEFT_ASSIGN_OR_RETURN(background, Background::Enter());
  }
  HardwareFlags port = flags.hardware;
  port.guid = configuration.process.port_guid;
  WEFT_ASSIGN_OR_RETURN(
      const auto session,
      HardwareSession::Open(port, umad::PortUse::kSubnetManagement, flags.recording));
  umad::EventLoop& loop = session->loop();

  sm::Configuration running = configuration;
  running.options.lid_store = std::make_shared<LidFile>(DefaultLidFilePath(), loop);
  bool settled = false;
  WEFT_ASSIGN_OR_RETURN(
      const auto sm,
      sm::SubnetManager::Create(loop, session->port(), running.options,
                                [&](const sm::Summary& sweep) { settled = sweep.settled; }));
  // These come after the port is ours, so that a second SM leaves the first one's files alone.
  WEFT_RETURN_IF_ERROR(OpenSmLog(configuration.process, session->log()));
  WEFT_ASSIGN_OR_RETURN(const Handle pid_file, WritePidFile(flags.pid_file));
  for (const auto& [path, text] : files) {
    loop.Log(mad::Severity::kInfo, sm::kLogComponent, absl::StrCat("has read ", path));
  }
  if (!configuration.process.log_file.empty()) {
    for (const std::string& warning : configuration.warnings) {
      loop.Log(mad::Severity::kWarning, sm::kLogComponent, warning);
    }
  }
  if (background) background->Detach();

  session->set_hangup_handler([&] { ReloadSm(flags, loop, *sm, running); });
  absl::Status status = session->RunUntil([&] { return settled && flags.stops_by_itself(); });
  sm::Summary summary = sm->summary();
  sm->Stop();
  status.Update(session->Finish(summary.problem.empty(), summary.problem));
  if (!status.ok()) return status;
  return summary;
}

}  // namespace weft::cli
