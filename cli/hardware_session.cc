#include "cli/hardware_session.h"

#include <csignal>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"

namespace weft::cli {

absl::Status HardwareFlags::Validate() const {
  if (backend != "sim" && !on_hardware()) {
    return absl::InvalidArgumentError(
        absl::StrCat("--backend is sim or umad, not '", Printable(backend), "'"));
  }
  if (!on_hardware() && (!ca.empty() || port)) {
    return absl::InvalidArgumentError("--ca and --port choose a real port: add --backend umad");
  }
  if (port && *port >= UINT8_MAX) return absl::InvalidArgumentError("--port is 0 to 254");
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<HardwareSession>> HardwareSession::Open(
    const HardwareFlags& flags, umad::PortUse use, const RecordingFlags& recording) {
  WEFT_RETURN_IF_ERROR(flags.Validate());
  if (!flags.on_hardware()) {
    return absl::InvalidArgumentError("this uses a real port, and so needs --backend umad");
  }
  std::unique_ptr<HardwareSession> session(new HardwareSession());
  HardwareSession& self = *session;
  self.loop_.AddSink(self.log_);
  WEFT_ASSIGN_OR_RETURN(self.signals_,
                        self.loop_.WatchSignals({SIGINT, SIGTERM, SIGHUP, SIGUSR1},
                                                [&self](int signal) { self.OnSignal(signal); }));
  umad::PortChoice choice{.ca = flags.ca, .use = use, .guid = flags.guid};
  if (flags.port) choice.number = static_cast<PortNumber>(*flags.port);
  WEFT_ASSIGN_OR_RETURN(self.port_, umad::Port::Open(self.loop_, choice));
  self.port_watch_ = self.port_->WatchPort([&self](mad::PortChange change) {
    if (change == mad::PortChange::kRemoved) self.removed_ = true;
  });
  WEFT_RETURN_IF_ERROR(self.StartRecording(recording));
  self.loop_.Log(mad::Severity::kInfo, "umad",
                 absl::StrFormat("using %s, GUID %s", self.port_->name(),
                                 FormatGuid(self.port_->port().port_guid)));
  return session;
}

absl::Status HardwareSession::StartRecording(const RecordingFlags& flags) {
  WEFT_ASSIGN_OR_RETURN(recording_, Recording::Start(flags, {.node_names = {port_->ca_name()}}));
  if (!flags.trace.empty()) loop_.AddSink(digest_);
  for (mad::EventSink* sink : recording_.sinks()) loop_.AddSink(*sink);
  return absl::OkStatus();
}

void HardwareSession::OnSignal(int signal) {
  if (signal == SIGUSR1) {
    const absl::Status status = log_.Reopen();
    if (!status.ok()) loop_.Log(mad::Severity::kError, "umad", std::string(status.message()));
    return;
  }
  if (signal == SIGHUP && on_hangup_ != nullptr) return on_hangup_();
  interrupted_ = true;
}

absl::Status HardwareSession::RunUntil(absl::FunctionRef<bool()> done) {
  loop_.RunUntil([&] { return interrupted_ || removed_ || done(); });
  if (!removed_) return absl::OkStatus();
  return absl::UnavailableError(
      absl::StrCat(port_->name(), " was removed; start again once `ibstat` shows it"));
}

absl::Status HardwareSession::Finish(bool passed, const std::string& failure) {
  return recording_.Finish({digest_.hex(), passed, failure});
}

}  // namespace weft::cli
