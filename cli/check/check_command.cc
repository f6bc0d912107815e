#include "cli/check/check_command.h"

#include <iostream>
#include <optional>
#include <utility>

#include "absl/strings/str_format.h"
#include "cli/json.h"
#include "fabric/checks/dumped_tables.h"
#include "fabric/checks/route_check.h"
#include "fabric/fabric.h"
#include "fabric/topology/load.h"
#include "hca_model/host.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "scenarios/invariants/internals/lanes.h"
#include "scenarios/runner/replay.h"
#include "sm/subnet_manager.h"

namespace weft::cli {
namespace {

struct RouteVerdict {
  bool passed() const {
    return report.all_reachable() && report.forwarding_loops.empty() && report.credit_loops.empty();
  }

  fabric::RouteReport report;
  std::optional<sm::Summary> sm;  // If the tables are ours.
  std::string busiest_port;
  size_t hosts = 0;  // Cabled ports.
};

RouteVerdict JudgeTables(const fabric::Topology& topology, const fabric::ForwardingTables& tables,
                         fabric::LaneOfRoute lane_of) {
  RouteVerdict verdict{fabric::CheckRoutes(topology, tables, {.lane_of = std::move(lane_of)})};
  if (const std::optional<fabric::PortRef> port = verdict.report.busiest_port) {
    verdict.busiest_port = fabric::NodeNames(topology).PortName(*port);
  }
  verdict.hosts = topology.EndPorts().size() - topology.switch_count();
  return verdict;
}

absl::StatusOr<RouteVerdict> JudgeDump(fabric::Topology topology, const std::string& path) {
  WEFT_ASSIGN_OR_RETURN(const TextFile file, TextFile::Read(path));
  std::vector<std::string> warnings;
  WEFT_ASSIGN_OR_RETURN(const auto tables, fabric::LoadDumpedTables(file, topology, warnings));
  for (const std::string& warning : warnings) std::cerr << "weft: warning: " << warning << '\n';
  return JudgeTables(topology, tables, nullptr);
}

absl::StatusOr<RouteVerdict> JudgeOurSm(fabric::Topology topology, const sm::Options& options) {
  const fabric::PortRef port =
      topology.FirstCabledHostPort().value_or(topology.DefaultPort(NodeId(0)));
  sim::EventQueue queue;
  fabric::Fabric fabric(queue, std::move(topology), scenarios::kDefaultSeed);
  hca_model::Host host(fabric, port.node);
  bool settled = false;
  const auto on_sweep = [&](const sm::Summary& sweep) { settled = sweep.settled; };
  WEFT_ASSIGN_OR_RETURN(
      const auto sm,
      sm::SubnetManager::Create(host.env(), host.transport(port.port), options, on_sweep));
  while (!settled && queue.RunNext()) {
  }
  RouteVerdict verdict = JudgeTables(fabric.Snapshot(), fabric.forwarding_tables(),
                                     scenarios::LanesOfPaths(fabric, *sm));
  verdict.sm = sm->summary();
  return verdict;
}

absl::StatusOr<RouteVerdict> JudgeFabric(const CheckFlags& flags) {
  WEFT_ASSIGN_OR_RETURN(fabric::Topology topology, fabric::LoadFabric(flags.fabric));
  return flags.tables.empty() ? JudgeOurSm(std::move(topology), flags.options)
                              : JudgeDump(std::move(topology), flags.tables);
}

void PrintVerdictAsJson(const RouteVerdict& verdict) {
  const fabric::RouteReport& report = verdict.report;
  Json object = {{"passed", verdict.passed()},
                 {"hosts", verdict.hosts},
                 {"unreachable_pairs", report.host_pairs.unreachable_pairs},
                 {"unreachable_examples", report.host_pairs.examples},
                 {"unreachable_switch_pairs", report.switch_pairs.unreachable_pairs},
                 {"unreachable_switch_examples", report.switch_pairs.examples},
                 {"forwarding_loops", report.forwarding_loops},
                 {"credit_loop", !report.credit_loops.empty()},
                 {"credit_loops", report.credit_loops},
                 {"max_link_load", report.max_link_load},
                 {"mean_link_load", report.mean_link_load},
                 {"min_link_load", report.min_link_load},
                 {"busiest_port", verdict.busiest_port},
                 {"max_hops", report.max_hops}};
  if (verdict.sm) {
    object["routing"] = verdict.sm->routing;
    object["routing_reason"] = verdict.sm->routing_reason;
    object["lanes"] = verdict.sm->lanes;
    object["problem"] = verdict.sm->problem;
  }
  PrintJson(object);
}

void PrintFindings(absl::string_view heading, const std::vector<std::string>& findings) {
  std::cout << heading << '\n';
  for (const std::string& finding : findings) std::cout << "  " << finding << '\n';
}

void PrintVerdict(const RouteVerdict& verdict) {
  const fabric::RouteReport& report = verdict.report;
  if (const std::optional<sm::Summary>& sm = verdict.sm) {
    if (!sm->routing.empty()) {
      std::cout << absl::StrFormat("Routing: %s on %d lane(s)\n", sm->routing, sm->lanes);
    }
    for (const std::string& remark : {sm->routing_reason, sm->problem}) {
      if (!remark.empty()) std::cout << "  " << Printable(remark) << '\n';
    }
  }
  for (const auto& [kind, tally] : {std::pair("of hosts", &report.host_pairs),
                                    std::pair("with a switch", &report.switch_pairs)}) {
    PrintFindings(absl::StrFormat("Unreachable pairs %s: %d of %d", kind, tally->unreachable_pairs,
                                  tally->pairs),
                  tally->examples);
  }
  PrintFindings(report.forwarding_loops.empty() ? "Forwarding loops: none" : "Forwarding loops:",
                report.forwarding_loops);
  PrintFindings(report.credit_loops.empty() ? "Credit loops: none" : "Credit loops:",
                report.credit_loops);
  if (!verdict.sm && !report.credit_loops.empty()) {
    std::cout << "  (a dump holds no SLs, so all routes are taken to share one lane)\n";
  }
  if (report.busiest_port) {
    std::cout << absl::StrFormat("Routes on a link: most %d (from %s), mean %d, least %d\n",
                                 report.max_link_load, verdict.busiest_port, report.mean_link_load,
                                 report.min_link_load);
  }
  std::cout << "Longest route: " << report.max_hops << " cables\n";
}

}  // namespace

ExitStatus CheckCommand(const CheckFlags& flags) {
  const absl::StatusOr<RouteVerdict> verdict = JudgeFabric(flags);
  if (!verdict.ok()) return Report(verdict.status(), flags.json);
  (flags.json ? PrintVerdictAsJson : PrintVerdict)(*verdict);
  return verdict->passed() ? ExitStatus::kPassed : ExitStatus::kFailed;
}

}  // namespace weft::cli
