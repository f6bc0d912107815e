#include "cli/sm_command.h"

#include <csignal>
#include <iostream>
#include <optional>

#include "absl/strings/str_format.h"
#include "cli/json.h"
#include "fabric/fabric.h"
#include "fabric/topology/dump.h"
#include "fabric/topology/load.h"
#include "hca_model/host.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "sm/subnet_manager.h"
#include "traces/digest.h"

namespace weft::cli {
namespace {

class LogPrinter final : public mad::EventSink {
 public:
  void OnEvent(const mad::Event& event) override {
    const auto* logged = std::get_if<mad::Logged>(&event.body);
    if (logged == nullptr || logged->severity == mad::Severity::kDebug) return;
    std::cerr << absl::StrFormat("%s %s: %s\n", FormatTime(event.time), logged->component,
                                 Printable(logged->text));
  }
};

absl::StatusOr<fabric::PortRef> ChoosePort(const fabric::Topology& topology,
                                           const fabric::NodeNames& names, const SmFlags& flags) {
  if (!flags.on.empty()) {
    WEFT_ASSIGN_OR_RETURN(const NodeId node, names.Find(flags.on));
    return topology.DefaultPort(node);
  }
  if (const std::optional<fabric::PortRef> port = topology.FirstCabledHostPort()) return *port;
  return absl::InvalidArgumentError(absl::StrFormat(
      "%s: no host has a cable; name a switch for the SM with --on", Printable(flags.fabric)));
}

// Lets simulated time pass no faster than real time, until SIGINT or SIGTERM.
void RunUntilSignal(sim::EventQueue& queue, sm::SubnetManager& sm) {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&signals, signal);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  while (true) {
    queue.RunUntil(queue.now() + std::chrono::seconds(1));
    const timespec second{.tv_sec = 1};
    const int signal = sigtimedwait(&signals, nullptr, &second);
    if (signal == SIGINT || signal == SIGTERM) return;
    if (signal == SIGHUP) sm.SweepNow();
  }
}

void PrintSummary(const sm::Summary& summary, bool json) {
  if (json) {
    PrintJson({{"switches", summary.switches},
               {"hosts", summary.hosts},
               {"links", summary.links},
               {"mads", summary.requests},
               {"subnet_up", summary.subnet_up},
               {"routing", summary.routing},
               {"lanes", summary.lanes}});
    return;
  }
  std::cout << absl::StrFormat(
      "%s: %d switches, %d hosts, %d links; %s routing on %d lane(s); %d MADs\n",
      summary.subnet_up ? "Subnet up" : "Subnet not up", summary.switches, summary.hosts,
      summary.links, summary.routing, summary.lanes, summary.requests);
  if (!summary.problem.empty()) std::cout << Printable(summary.problem) << '\n';
}

absl::StatusOr<sm::Summary> ManageFabric(const SmFlags& flags) {
  WEFT_RETURN_IF_ERROR(flags.options.Validate());
  WEFT_ASSIGN_OR_RETURN(fabric::Topology topology, fabric::LoadFabric(flags.fabric));
  const fabric::NodeNames names(topology);
  WEFT_ASSIGN_OR_RETURN(const fabric::PortRef port, ChoosePort(topology, names, flags));
  WEFT_ASSIGN_OR_RETURN(
      Recording recording,
      Recording::Start(flags.recording, {.seed = flags.seed, .node_names = names.all()}));
  LogPrinter log;
  traces::Digest digest;
  sim::EventQueue queue;
  fabric::Fabric fabric(queue, std::move(topology), flags.seed);
  fabric.AddSink(log);
  if (!flags.recording.trace.empty()) fabric.AddSink(digest);
  for (mad::EventSink* sink : recording.sinks()) fabric.AddSink(*sink);

  hca_model::Host host(fabric, port.node);
  bool settled = false;
  WEFT_ASSIGN_OR_RETURN(
      const auto sm,
      sm::SubnetManager::Create(host.env(), host.transport(port.port), flags.options,
                                [&](const sm::Summary& sweep) { settled = sweep.settled; }));
  while (!settled && queue.RunNext()) {
  }
  if (!flags.dump.empty()) {
    WEFT_RETURN_IF_ERROR(
        fabric::DumpFabric(fabric.Snapshot(), fabric.forwarding_tables(), flags.dump));
  }
  if (!flags.once) RunUntilSignal(queue, *sm);
  const sm::Summary summary = sm->summary();
  sm->Stop();
  WEFT_RETURN_IF_ERROR(recording.Finish({digest.hex(), summary.subnet_up, summary.problem}));
  return summary;
}

}  // namespace

ExitStatus SmCommand(const SmFlags& flags) {
  const absl::StatusOr<sm::Summary> summary = ManageFabric(flags);
  if (!summary.ok()) return Report(summary.status(), flags.json);
  PrintSummary(*summary, flags.json);
  return summary->subnet_up ? ExitStatus::kPassed : ExitStatus::kFailed;
}

}  // namespace weft::cli
