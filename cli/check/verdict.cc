#include "cli/check/verdict.h"

#include <cmath>
#include <iostream>
#include <utility>

#include "absl/strings/str_format.h"
#include "cli/check/simulated_subnet.h"
#include "fabric/checks/port_check.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"

namespace weft::cli {

RouteVerdict JudgeTables(const fabric::Topology& topology, const fabric::ForwardingTables& tables,
                         fabric::RouteCheckOptions options) {
  options.wants_details = true;
  RouteVerdict verdict{.report = fabric::CheckRoutes(topology, tables, options),
                       .shift_bandwidth = fabric::MeasureShiftBandwidth(topology, tables),
                       .hosts = topology.EndPorts().size() - topology.switch_count(),
                       .multicast_groups = options.multicast.size()};
  if (const std::optional<fabric::PortRef> port = verdict.report.busiest_port) {
    verdict.busiest_port = fabric::NodeNames(topology).PortName(*port);
  }
  return verdict;
}

absl::StatusOr<RouteVerdict> JudgeOurSm(const fabric::Topology& topology,
                                        const sm::Options& options) {
  const fabric::PortRef port =
      topology.FirstCabledHostPort().value_or(topology.DefaultPort(NodeId(0)));
  WEFT_ASSIGN_OR_RETURN(auto subnet, SimulatedSubnet::BringUp(topology, port, options));
  RouteVerdict verdict = JudgeTables(subnet->fabric().Snapshot(),
                                     subnet->fabric().forwarding_tables(), subnet->LanesAndTrees());
  verdict.sm = subnet->sm().summary();
  // Our SM has just given such ports other LIDs, but the fabric that was dumped still has the
  // fault.
  if (auto dumped = fabric::FindDuplicateLids(topology, topology.EndPorts()); !dumped.empty()) {
    verdict.report.duplicate_lids = std::move(dumped);
  }
  return verdict;
}

double RoundedShare(const fabric::ShiftBandwidth& bandwidth) {
  return std::round(bandwidth.share * 1000) / 1000;
}

Json VerdictAsJson(const RouteVerdict& verdict) {
  const fabric::RouteReport& report = verdict.report;
  Json object = {{"passed", verdict.passed()},
                 {"hosts", verdict.hosts},
                 {"unreachable_pairs", report.host_pairs.unreachable_pairs},
                 {"unreachable_examples", report.host_pairs.examples},
                 {"unreachable_switch_pairs", report.switch_pairs.unreachable_pairs},
                 {"unreachable_switch_examples", report.switch_pairs.examples},
                 {"duplicate_lids", report.duplicate_lids},
                 {"forwarding_loops", report.forwarding_loops},
                 {"credit_loop", !report.credit_loops.empty()},
                 {"credit_loops", report.credit_loops},
                 {"max_link_load", report.max_link_load},
                 {"mean_link_load", report.mean_link_load},
                 {"min_link_load", report.min_link_load},
                 {"busiest_port", verdict.busiest_port},
                 {"max_hops", report.max_hops},
                 {"multicast_groups", verdict.multicast_groups},
                 {"shift_bandwidth", RoundedShare(verdict.shift_bandwidth)},
                 {"shifts", verdict.shift_bandwidth.shifts}};
  if (verdict.sm) {
    object["routing"] = verdict.sm->routing;
    object["routing_reason"] = verdict.sm->routing_reason;
    object["lanes"] = verdict.sm->lanes;
    object["problem"] = verdict.sm->problem;
  }
  return object;
}

void PrintFindings(absl::string_view heading, const std::vector<std::string>& findings,
                   size_t most) {
  std::cout << heading << '\n';
  for (const std::string& finding : absl::MakeSpan(findings).subspan(0, most)) {
    std::cout << "  " << finding << '\n';
  }
  if (findings.size() > most) std::cout << "  and " << findings.size() - most << " more\n";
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
  if (!report.duplicate_lids.empty()) PrintFindings("Duplicate LIDs:", report.duplicate_lids);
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
  if (!verdict.sm && verdict.multicast_groups == 0) {
    std::cout << "  (no multicast tree was judged; see --multicast-tables)\n";
  }
  if (report.busiest_port) {
    std::cout << absl::StrFormat("Routes on a link: most %d (from %s), mean %d, least %d\n",
                                 report.max_link_load, verdict.busiest_port, report.mean_link_load,
                                 report.min_link_load);
  }
  if (const fabric::ShiftBandwidth& shift = verdict.shift_bandwidth; shift.shifts != 0) {
    std::cout << absl::StrFormat("Shift bandwidth: %.3f", shift.share)
              << (shift.is_sampled ? absl::StrFormat(" (a sample of %d shifts)\n", shift.shifts)
                                   : "\n");
  }
  std::cout << "Longest route: " << report.max_hops << " cables\n";
}

}  // namespace weft::cli
