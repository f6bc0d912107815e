#include "scenarios/hardware/replay.h"

#include "absl/strings/str_cat.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "scenarios/language/scope.h"
#include "scenarios/language/syntax.h"
#include "scenarios/runner/run.h"

namespace weft::scenarios {
namespace {

// For the last messages to leave the port.
constexpr Duration kPartingTime = std::chrono::milliseconds(100);

// The model carries no MADs here, but its cables give `send` a rate.
fabric::Topology WithNodeGuid(const fabric::Topology& topology, NodeId node, Guid guid) {
  fabric::Topology changed;
  for (uint32_t index = 0; index < topology.nodes().size(); ++index) {
    fabric::NodeSpec spec = topology.nodes()[index];
    if (NodeId(index) == node) spec.guid = guid;
    for (fabric::PortSpec& port : spec.ports) port.peer.reset();
    changed.Add(std::move(spec));
  }
  for (uint32_t index = 0; index < topology.nodes().size(); ++index) {
    for (int number = 1; number <= topology.nodes()[index].port_count(); ++number) {
      const fabric::PortRef end{NodeId(index), static_cast<PortNumber>(number)};
      const fabric::PortSpec& port = topology.port(end);
      if (port.peer && end < *port.peer) changed.Connect(end, *port.peer, port.rate);
    }
  }
  return changed;
}

absl::string_view StandIn(Role role) {
  if (role == Role::kPeers) return "left to the peer";
  if (role == Role::kSubnets) return "left to the subnet";
  return "checked only as far as this port being Active, with a path to the peer";
}

// `line` is left at the line that a failure belongs to.
absl::Status PlayRoles(const Plan& plan, const Roles& roles, const RealPort& real,
                       const NoteSink& note, Run& run, uint32_t& line) {
  const fabric::NodeNames names(plan.topology);
  Scope scope(run.world().fabric().topology(), names, &run);
  for (const proto::Statement& statement : plan.scenario->statements()) {
    if (!Plan::Runs(statement)) continue;
    line = statement.line();
    const Role role = roles.by_line.at(line);
    if (role == Role::kOurs) {
      WEFT_RETURN_IF_ERROR(RunStatement(statement, scope, run));
      continue;
    }
    note(Printable(
        absl::StrCat(plan.file, ":", line, ": ", StandIn(role), ": ", PrintStatement(statement))));
    if (role != Role::kSubnetUp) continue;
    if (real.transport.port().state != mad::PortState::kActive) {
      return Failure("expected the subnet to be up; this port is not Active");
    }
    run.history().NoteReturn();
  }
  return CheckFaultsFired(run, line);
}

}  // namespace

absl::StatusOr<Outcome> ReplayOnHardware(const Plan& plan, const Roles& roles, const RealPort& real,
                                         const ReplayOptions& options, const NoteSink& note) {
  Bridge bridge(real, roles);
  Run run(WithNodeGuid(plan.topology, roles.local, real.transport.port().node_guid),
          fabric::NodeNames(plan.topology), options.seed, plan.interests, options.sinks);
  WEFT_RETURN_IF_ERROR(bridge.Join(run));
  uint32_t line = 1;
  absl::Status status = PlayRoles(plan, roles, real, note, run, line);
  if (status.ok() && options.after_last_line) options.after_last_line();

  Announce(run, 0, "tear down");
  run.Heal();
  for (Application& application : run.applications().all()) application.Destroy();
  status.Update(run.Sleep(kPartingTime));
  return OutcomeOf(plan, run, status, line);
}

}  // namespace weft::scenarios
