#include "scenarios/runner/restore.h"

#include <deque>
#include <utility>

#include "scenarios/world/subnet_managers.h"

namespace weft::scenarios {
namespace {

void PutCablesBack(Run& run) {
  fabric::Fabric& fabric = run.world().fabric();
  // A swap undoes itself.
  for (auto& swaps = run.swapped_plugs(); !swaps.empty(); swaps.pop_back()) {
    fabric.Recable(swaps.back().first, swaps.back().second);
  }
  for (uint32_t index = 0; index < fabric.topology().nodes().size(); ++index) {
    const NodeId node(index);
    for (int number = 1; number <= fabric.topology().node(node).port_count(); ++number) {
      const fabric::PortRef port{node, static_cast<PortNumber>(number)};
      if (fabric.port(port).peer && fabric.port(port).unplugged) fabric.LinkUp(port);
    }
  }
}

void BootWhatIsDown(Run& run) {
  World& world = run.world();
  for (uint32_t index = 0; index < world.fabric().topology().nodes().size(); ++index) {
    const NodeId node(index);
    cm::Host* cm = run.cms().on(node);
    const bool lost_adapter = cm != nullptr && cm->manager().removed();
    if (lost_adapter || !world.fabric().powered(node)) world.Reboot(node);
  }
}

}  // namespace

void StopFaults(Run& run) {
  run.Heal();
  for (const hca_model::Host* host : run.world().hosts()) run.world().Resume(host->node());
  std::deque<Application>& applications = run.applications().all();
  // NOLINTNEXTLINE(modernize-loop-convert): a listener that resumes adds to them.
  for (size_t i = 0; i < applications.size(); ++i) {
    if (applications[i].endpoint != nullptr) applications[i].endpoint->ReleaseEvents();
  }
}

absl::Status RestartSm(Run& run, fabric::PortRef port) {
  const auto last = run.sms().last_options().find(port);
  if (last == run.sms().last_options().end()) {
    return absl::FailedPreconditionError("no SM has run there");
  }
  return run.sms().Start(port, last->second);
}

absl::Status Restore(Run& run) {
  StopFaults(run);
  PutCablesBack(run);
  BootWhatIsDown(run);
  for (const auto& [port, options] : run.sms().last_options()) {
    const auto listed = run.sms().all().find(port);
    if (listed != run.sms().all().end() && listed->second->state() != sm::State::kStopped) continue;
    // Somebody else's SM may have taken its place.
    absl::Status started = RestartSm(run, port);
    if (!started.ok() && !absl::IsAlreadyExists(started)) return started;
  }
  return absl::OkStatus();
}

}  // namespace weft::scenarios
