#include "cli/sm/sm_on_hardware.h"

#include "cli/hardware_session.h"
#include "mad/support/status_macros.h"

namespace weft::cli {

absl::StatusOr<sm::Summary> ManageRealSubnet(const SmFlags& flags, const sm::Options& options) {
  WEFT_ASSIGN_OR_RETURN(
      const auto session,
      HardwareSession::Open(flags.hardware, umad::PortUse::kSubnetManagement, flags.recording));
  bool settled = false;
  WEFT_ASSIGN_OR_RETURN(
      const auto sm,
      sm::SubnetManager::Create(session->loop(), session->port(), options,
                                [&](const sm::Summary& sweep) { settled = sweep.settled; }));
  session->set_hangup_handler([&] {
    const bool is_standby = sm->state() == sm::State::kStandby;
    session->loop().Log(mad::Severity::kInfo, "sm",
                        is_standby ? "SIGHUP: a standby does not sweep" : "SIGHUP: sweeping");
    sm->SweepNow();
  });
  absl::Status status = session->RunUntil([&] { return settled && flags.stops_by_itself(); });
  sm::Summary summary = sm->summary();
  sm->Stop();
  status.Update(session->Finish(summary.problem.empty(), summary.problem));
  if (!status.ok()) return status;
  return summary;
}

}  // namespace weft::cli
