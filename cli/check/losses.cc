#include "cli/check/losses.h"

#include <algorithm>
#include <chrono>
#include <iostream>
#include <memory>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "cli/check/forked_tasks.h"
#include "cli/check/simulated_subnet.h"
#include "cli/check/verdict.h"
#include "mad/support/status_macros.h"

namespace weft::cli {
namespace {

// A subnet that is up, and what it holds before the failure. It serves for one failure only.
class FailureTrial {
 public:
  enum class Depth : uint8_t { kRow, kWithDetails };

  // Both must outlive it, and the options must be valid.
  FailureTrial(const fabric::Topology& topology, const sm::Options& options)
      : topology_(topology), options_(options), names_(topology) {}

  // Brings the subnet up under an SM at `sm_port`, unless it is so already.
  void Prepare(fabric::PortRef sm_port) {
    if (subnet_ != nullptr && sm_port == sm_port_) return;
    subnet_ = SimulatedSubnet::BringUp(topology_, sm_port, options_).value();
    sm_port_ = sm_port;
    whole_ = subnet_->fabric().Snapshot();
    whole_tables_ = subnet_->fabric().forwarding_tables();
  }

  Loss Try(const Failure& failure, Depth depth) {
    Loss loss{.lost = NamesOfLost(topology_, names_, failure)};
    const Survivors survivors = SurvivorsOf(topology_, failure);
    if (!survivors.sm_port) return loss;
    for (const fabric::PortRef end : survivors.cut_off) {
      loss.cut_off.push_back(names_.PortName(end));
    }

    Prepare(*survivors.sm_port);
    fabric::Fabric& fabric = subnet_->fabric();
    for (const NodeId node : failure.nodes) fabric.PowerOff(node);
    for (const fabric::PortRef end : failure.cables) fabric.LinkDown(end);
    const std::chrono::duration<double> until_last_write = subnet_->Settle();

    const fabric::Topology now = fabric.Snapshot();
    const fabric::ForwardingTables& tables = fabric.forwarding_tables();
    fabric::RouteCheckOptions options = subnet_->LanesAndTrees();
    options.end_ports = survivors.all;
    options.wants_details = depth == Depth::kWithDetails;
    fabric::RouteReport report = fabric::CheckRoutes(now, tables, options);
    loss.unreachable_pairs = report.host_pairs.unreachable_pairs;
    loss.rerouting = fabric::FindRerouting(whole_, whole_tables_, now, tables, names_);
    if (loss.rerouting.pairs != 0) loss.outage_seconds = until_last_write.count();
    loss.max_link_load = report.max_link_load;
    if (report.busiest_port) loss.busiest_port = names_.PortName(*report.busiest_port);
    loss.loops = std::move(report.forwarding_loops);
    loss.loops.insert(loss.loops.end(), report.credit_loops.begin(), report.credit_loops.end());
    if (depth == Depth::kWithDetails) {
      loss.details = std::move(report.details);
      loss.shift_bandwidth = BandwidthOfLargestPart(now, survivors);
    }
    return loss;
  }

 private:
  // A flow that does not arrive would count as one that shares no link.
  double BandwidthOfLargestPart(fabric::Topology now, const Survivors& survivors) const {
    for (const fabric::PortRef end : survivors.cut_off) now.Disconnect(end);
    return RoundedShare(fabric::MeasureShiftBandwidth(now, subnet_->fabric().forwarding_tables()));
  }

  const fabric::Topology& topology_;
  const sm::Options& options_;
  const fabric::NodeNames names_;
  std::unique_ptr<SimulatedSubnet> subnet_;
  fabric::PortRef sm_port_;
  fabric::Topology whole_;
  fabric::ForwardingTables whole_tables_{0};
};

Loss LossFromJson(const Json& row) {
  Loss loss;
  row.at("lost").get_to(loss.lost);
  row.at("unreachable_pairs").get_to(loss.unreachable_pairs);
  row.at("cut_off").get_to(loss.cut_off);
  row.at("rerouted_pairs").get_to(loss.rerouting.pairs);
  for (const Json& host : row.at("most_rerouted")) {
    loss.rerouting.most_affected.push_back(
        {host.at("port").get<std::string>(), host.at("pairs").get<uint64_t>()});
  }
  row.at("max_link_load").get_to(loss.max_link_load);
  row.at("busiest_port").get_to(loss.busiest_port);
  row.at("loops").get_to(loss.loops);
  row.at("outage_seconds").get_to(loss.outage_seconds);
  return loss;
}

// That a host's own cable cuts it off surprises nobody.
bool CutsOffOnlyItsHost(const Loss& loss) {
  return loss.cut_off.size() == 1 && std::ranges::count(loss.lost, loss.cut_off[0]) != 0;
}

void PrintLoss(const Loss& loss) {
  constexpr size_t kMostHosts = fabric::kMaxFindings;
  std::cout << absl::StrFormat("%11d %9d %10d %10.3fs  %s\n", loss.unreachable_pairs,
                               loss.rerouting.pairs, loss.max_link_load, loss.outage_seconds,
                               absl::StrJoin(loss.lost, " "));
  for (const std::string& loop : loss.loops) std::cout << "  loop: " << loop << '\n';
  if (loss.cut_off.empty() || CutsOffOnlyItsHost(loss)) return;
  std::cout << "  cuts off "
            << absl::StrJoin(absl::MakeSpan(loss.cut_off).subspan(0, kMostHosts), " ");
  if (loss.cut_off.size() > kMostHosts) {
    std::cout << " and " << loss.cut_off.size() - kMostHosts << " more";
  }
  std::cout << '\n';
}

}  // namespace

Loss TryFailure(const fabric::Topology& topology, const sm::Options& options,
                const Failure& failure) {
  return FailureTrial(topology, options).Try(failure, FailureTrial::Depth::kWithDetails);
}

absl::StatusOr<std::vector<Loss>> TryEachFailure(const fabric::Topology& topology,
                                                 const sm::Options& options,
                                                 absl::Span<const Failure> failures, int jobs) {
  FailureTrial trial(topology, options);
  // One bring-up serves for all the failures that leave the SM where it is in the whole fabric.
  if (const auto sm_port = SurvivorsOf(topology, Failure()).sm_port) trial.Prepare(*sm_port);
  const auto try_one = [&](size_t i) {
    return LossAsJson(trial.Try(failures[i], FailureTrial::Depth::kRow));
  };
  WEFT_ASSIGN_OR_RETURN(const std::vector<Json> rows,
                        RunForked(failures.size(), "failures", jobs, try_one));
  std::vector<Loss> losses;
  losses.reserve(rows.size());
  for (const Json& row : rows) losses.push_back(LossFromJson(row));
  std::ranges::stable_sort(losses, std::greater(), [](const Loss& loss) {
    return std::tuple(loss.unreachable_pairs, loss.max_link_load, loss.rerouting.pairs);
  });
  return losses;
}

Json LossAsJson(const Loss& loss) {
  Json row = {{"lost", loss.lost},
              {"unreachable_pairs", loss.unreachable_pairs},
              {"cut_off", loss.cut_off}};
  AddRerouting(loss.rerouting, row);
  row["max_link_load"] = loss.max_link_load;
  row["busiest_port"] = loss.busiest_port;
  if (loss.shift_bandwidth) row["shift_bandwidth"] = *loss.shift_bandwidth;
  row["loops"] = loss.loops;
  row["outage_seconds"] = loss.outage_seconds;
  return row;
}

void PrintLosses(absl::Span<const Loss> losses) {
  std::cout << "\nUnreachable  Rerouted  Link load      Outage  Lost\n";
  // The hosts' own cables rank high, and would push all the other rows off the screen.
  size_t alike = 0;
  const auto end_run = [&alike] {
    if (alike > 1) std::cout << "  and " << alike - 1 << " more that each cut off their own host\n";
    alike = 0;
  };
  for (const Loss& loss : losses) {
    const bool is_plain = CutsOffOnlyItsHost(loss) && loss.loops.empty();
    if (!is_plain) end_run();
    if (!is_plain || alike++ == 0) PrintLoss(loss);
  }
  end_run();
  if (losses.size() != 1) return;
  const Loss& loss = losses.front();
  if (loss.rerouting.pairs != 0) {
    std::cout << "  reroutes above all " << NameMostRerouted(loss.rerouting) << '\n';
  }
  if (!loss.busiest_port.empty()) {
    std::cout << "  the busiest link is then from " << loss.busiest_port << '\n';
  }
  if (loss.shift_bandwidth.value_or(0) != 0) {
    std::cout << absl::StrFormat("  shift bandwidth is then %.3f\n", *loss.shift_bandwidth);
  }
}

void AddRerouting(const fabric::Rerouting& rerouting, Json& object) {
  object["rerouted_pairs"] = rerouting.pairs;
  Json& hosts = object["most_rerouted"] = Json::array();
  for (const fabric::Rerouting::Host& host : rerouting.most_affected) {
    hosts.push_back({{"port", host.port}, {"pairs", host.pairs}});
  }
}

std::string NameMostRerouted(const fabric::Rerouting& rerouting) {
  return absl::StrJoin(
      rerouting.most_affected, ", ", [](std::string* out, const fabric::Rerouting::Host& host) {
        absl::StrAppend(out, host.port, " (", host.pairs, host.pairs == 1 ? " pair)" : " pairs)");
      });
}

}  // namespace weft::cli
