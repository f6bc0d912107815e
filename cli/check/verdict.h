// What `weft check` says of one fabric and its tables, as text and as JSON.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/json.h"
#include "fabric/checks/route_check.h"
#include "fabric/checks/shift_bandwidth.h"
#include "sm/subnet_manager.h"

namespace weft::cli {

struct RouteVerdict {
  bool passed() const { return report.is_sound() && (!sm || sm->subnet_up); }

  fabric::RouteReport report;
  fabric::ShiftBandwidth shift_bandwidth;
  std::string busiest_port;
  size_t hosts = 0;               // Cabled ports.
  size_t multicast_groups = 0;    // Those whose trees were judged.
  std::optional<sm::Summary> sm;  // If the tables are ours.
};

RouteVerdict JudgeTables(const fabric::Topology& topology, const fabric::ForwardingTables& tables,
                         fabric::RouteCheckOptions options);

// Lets our SM bring a model of the fabric up, and judges the tables that it leaves.
absl::StatusOr<RouteVerdict> JudgeOurSm(const fabric::Topology& topology,
                                        const sm::Options& options);

// To three decimals.
double RoundedShare(const fabric::ShiftBandwidth& bandwidth);

Json VerdictAsJson(const RouteVerdict& verdict);
void PrintVerdict(const RouteVerdict& verdict);

// Prints `heading`, and under it the first `most` of `findings`.
void PrintFindings(absl::string_view heading, const std::vector<std::string>& findings,
                   size_t most = fabric::kMaxFindings);

}  // namespace weft::cli
