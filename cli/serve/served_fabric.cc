#include "cli/serve/served_fabric.h"

#include <sys/resource.h>

#include <cstdlib>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "cli/log_printer.h"
#include "cli/serve/session.h"
#include "fabric/data/data_plane.h"
#include "fabric/topology/load.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "programs/kernel/devices.h"
#include "programs/preloaded_libraries.h"
#include "scenarios/runner/trace_header.h"
#include "scenarios/world/subnet_managers.h"
#include "traces/file/digest.h"

namespace weft::cli {
namespace {

// Standard error is the command's too, so by default only trouble is shown.
class LogFilter final : public mad::EventSink {
 public:
  explicit LogFilter(mad::Severity least) : least_(least) {}

  void OnEvent(const mad::Event& event) override {
    const auto* logged = std::get_if<mad::Logged>(&event.body);
    if (logged != nullptr && logged->severity >= least_) printer_.OnEvent(event);
  }

 private:
  const mad::Severity least_;
  LogPrinter printer_{LogPrinter::Clock::kRun};
};

// `ours` in front of what the variable holds now.
std::string InFrontOf(const char* variable, const std::string& ours) {
  const char* others = std::getenv(variable);
  return others == nullptr || *others == '\0' ? ours : absl::StrCat(ours, ":", others);
}

absl::StatusOr<Environment> EnvironmentFor(const programs::PrivateSocket& socket) {
  WEFT_ASSIGN_OR_RETURN(const programs::PreloadedLibraries libraries,
                        programs::FindPreloadedLibraries({programs::kRdmaLibrary}));
  Environment environment{{"LD_LIBRARY_PATH", InFrontOf("LD_LIBRARY_PATH", libraries.folder)},
                          {"LD_PRELOAD", InFrontOf("LD_PRELOAD", libraries.preload)},
                          {dropin::kSocketVariable, socket.path()}};
  // An SM on the simulated fabric must not replace the files of a real subnet's.
  for (const char* variable : {"OSM_CACHE_DIR", "OSM_TMP_DIR"}) {
    const char* given = std::getenv(variable);
    if (given == nullptr || *given == '\0') environment[variable] = socket.folder();
  }
  return environment;
}

// In simulated time, as fast as it goes. Returns why the subnet is not up, or "".
absl::StatusOr<std::string> BringUp(scenarios::Run& run, const ServeFlags& flags) {
  scenarios::World& world = run.world();
  const fabric::Topology& topology = world.fabric().topology();
  const bool has_host = topology.FirstCabledHostPort().has_value();
  WEFT_ASSIGN_OR_RETURN(
      const auto places,
      programs::FindPlaces(topology, world.names(),
                           flags.sm_on.empty() && !has_host ? flags.on : flags.sm_on));
  if (places.size() > 1) return absl::InvalidArgumentError("--sm-on takes one node");
  const fabric::PortRef port{places[0].node,
                             places[0].port.value_or(topology.DefaultPort(places[0].node).port)};
  sm::Options options;
  if (!flags.routing.empty()) options.routing = flags.routing;
  WEFT_RETURN_IF_ERROR(run.sms().Start(port, options));
  const sm::SubnetManager& sm = *run.sms().all().at(port);
  // A summary is costly to copy, so it is not read after each step.
  while (!sm.summary().settled) {
    const std::optional<Time> next = world.queue().NextTime();
    if (!next) break;
    WEFT_RETURN_IF_ERROR(run.Sleep(*next - run.now() + std::chrono::milliseconds(1)));
  }
  if (sm.summary().subnet_up) return "";
  return absl::StrCat("the subnet did not come up: ", Printable(sm.summary().problem));
}

absl::StatusOr<ExitStatus> SetUpAndServe(
    const ServeFlags& flags,
    const std::function<absl::StatusOr<ExitStatus>(Session&, const Environment&)>& serve) {
  WEFT_ASSIGN_OR_RETURN(const fabric::Topology topology, fabric::LoadFabric(flags.fabric));
  const fabric::NodeNames names(topology);
  WEFT_RETURN_IF_ERROR(programs::FindPlaces(topology, names, flags.on).status());
  WEFT_RETURN_IF_ERROR(flags.recording.Check({flags.fabric}));
  WEFT_ASSIGN_OR_RETURN(
      Recording recording,
      Recording::Start(flags.recording, scenarios::HeaderOf(topology, flags.seed)));
  LogFilter log(flags.verbose ? mad::Severity::kInfo : mad::Severity::kWarning);
  traces::Digest digest;
  std::vector<mad::EventSink*> sinks = recording.sinks();
  sinks.push_back(&log);
  if (flags.recording.any()) sinks.push_back(&digest);
  scenarios::Run run(topology, names, flags.seed, {}, sinks);
  run.world().fabric().data_plane().Capture(recording.packet_sinks());

  std::string problem;
  if (flags.sm) {
    WEFT_ASSIGN_OR_RETURN(problem, BringUp(run, flags));
  }
  ExitStatus status = ExitStatus::kFailed;
  if (problem.empty()) {
    WEFT_ASSIGN_OR_RETURN(const std::unique_ptr<programs::PrivateSocket> socket,
                          programs::PrivateSocket::Create());
    WEFT_ASSIGN_OR_RETURN(const Environment environment, EnvironmentFor(*socket));
    Session session(run, *socket, flags.on);
    WEFT_ASSIGN_OR_RETURN(status, serve(session, environment));
  } else {
    std::cerr << problem << '\n';
  }
  WEFT_RETURN_IF_ERROR(recording.Finish({digest.hex(), status == ExitStatus::kPassed, problem}));
  return status;
}

}  // namespace

ExitStatus ServeFabric(
    const ServeFlags& flags,
    const std::function<absl::StatusOr<ExitStatus>(Session&, const Environment&)>& serve) {
  return OrReport(SetUpAndServe(flags, serve));
}

void RaiseDescriptorLimit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace weft::cli
