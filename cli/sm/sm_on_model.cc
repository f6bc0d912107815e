#include "cli/sm/sm_on_model.h"

#include <csignal>
#include <iostream>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_format.h"
#include "cli/log_printer.h"
#include "cli/sm/sm_configuration.h"
#include "fabric/fabric.h"
#include "fabric/topology/dump.h"
#include "fabric/topology/load.h"
#include "hca_model/host.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "scenarios/runner/replay.h"
#include "scenarios/runner/trace_header.h"
#include "sm/subnet.h"
#include "traces/file/digest.h"

namespace weft::cli {
namespace {

absl::StatusOr<fabric::PortRef> ChoosePort(const fabric::Topology& topology,
                                           const fabric::NodeNames& names, const SmFlags& flags,
                                           Guid guid) {
  if (!flags.on.empty()) {
    WEFT_ASSIGN_OR_RETURN(const NodeId node, names.Find(flags.on));
    return topology.DefaultPort(node);
  }
  if (guid != Guid(0)) {
    for (const fabric::PortRef port : topology.EndPorts()) {
      if (topology.port(port).guid == guid) return port;
    }
    std::cerr << "warning: guid is ignored, since no port of the fabric is " << FormatGuid(guid)
              << '\n';
  }
  if (const std::optional<fabric::PortRef> port = topology.FirstCabledHostPort()) return *port;
  return absl::InvalidArgumentError(absl::StrFormat(
      "%s: no host has a cable; name a switch for the SM with --on", Printable(flags.fabric)));
}

// Lets simulated time pass no faster than real time, until SIGINT or SIGTERM.
void RunUntilSignal(sim::EventQueue& queue, LogPrinter& log, absl::FunctionRef<void()> reload) {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGUSR1}) sigaddset(&signals, signal);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  while (true) {
    queue.RunUntil(queue.now() + std::chrono::seconds(1));
    const timespec second{.tv_sec = 1};
    const int signal = sigtimedwait(&signals, nullptr, &second);
    if (signal == SIGINT || signal == SIGTERM) return;
    if (signal == SIGHUP) reload();
    if (signal != SIGUSR1) continue;
    if (const absl::Status status = log.Reopen(); !status.ok()) {
      std::cerr << status.message() << '\n';
    }
  }
}

}  // namespace

absl::StatusOr<sm::Summary> ManageModelledSubnet(const SmFlags& flags,
                                                 const sm::Configuration& configuration) {
  sm::Configuration running = configuration;
  const uint64_t seed = flags.seed.value_or(scenarios::kDefaultSeed);
  WEFT_ASSIGN_OR_RETURN(fabric::Topology topology, fabric::LoadFabric(flags.fabric));
  const fabric::NodeNames names(topology);
  WEFT_ASSIGN_OR_RETURN(const fabric::PortRef port,
                        ChoosePort(topology, names, flags, configuration.process.port_guid));
  WEFT_ASSIGN_OR_RETURN(Recording recording,
                        Recording::Start(flags.recording, scenarios::HeaderOf(topology, seed)));
  LogPrinter log(LogPrinter::Clock::kRun);
  WEFT_RETURN_IF_ERROR(OpenSmLog(configuration.process, log));
  traces::Digest digest;
  sim::EventQueue queue;
  fabric::Fabric fabric(queue, std::move(topology), seed);
  fabric.AddSink(log);
  if (flags.recording.any()) fabric.AddSink(digest);
  for (mad::EventSink* sink : recording.sinks()) fabric.AddSink(*sink);

  hca_model::Host host(fabric, port.node);
  bool settled = false;
  WEFT_ASSIGN_OR_RETURN(
      const auto sm,
      sm::SubnetManager::Create(host.env(), host.transport(port.port), running.options,
                                [&](const sm::Summary& sweep) { settled = sweep.settled; }));
  while (!settled && queue.RunNext()) {
  }
  if (const sm::Subnet* found = sm->subnet();
      found != nullptr && found->nodes().size() < names.all().size()) {
    std::cerr << "warning: the SM reaches only " << found->nodes().size() << " of the fabric's "
              << names.all().size() << " nodes\n";
  }
  if (!flags.dump.empty()) {
    WEFT_RETURN_IF_ERROR(
        fabric::DumpFabric(fabric.Snapshot(), fabric.forwarding_tables(), flags.dump));
  }
  if (!flags.stops_by_itself()) {
    RunUntilSignal(queue, log, [&] { ReloadSm(flags, host.env(), *sm, running); });
  }
  sm::Summary summary = sm->summary();
  sm->Stop();
  WEFT_RETURN_IF_ERROR(recording.Finish({digest.hex(), summary.problem.empty(), summary.problem}));
  return summary;
}

}  // namespace weft::cli
